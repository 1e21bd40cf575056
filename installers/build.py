"""Build this system's installer into dist/: `uv run --no-project installers/build.py`.

The application is frozen from an environment of its own, made from the lock file, so that nothing which a
developer happens to have installed gets into it.
"""

import os
import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from string import Template

INSTALLERS_DIRECTORY = Path(__file__).resolve().parent
ROOT = INSTALLERS_DIRECTORY.parent
BUILD_DIRECTORY = ROOT / "build" / "installer"
DIST = ROOT / "dist"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
PYTHON_VERSION = (ROOT / ".python-version").read_text(encoding="utf-8").strip()
MAX_MEGABYTES = 200


def run_command(*command: object) -> None:
    subprocess.run([str(argument) for argument in command], cwd=ROOT, check=True)


def freeze_application() -> Path:
    """Run PyInstaller and return its output directory."""
    environment, requirements = BUILD_DIRECTORY / "environment", BUILD_DIRECTORY / "requirements.txt"
    python = environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    BUILD_DIRECTORY.mkdir(parents=True, exist_ok=True)
    groups = ("--no-default-groups", "--group", "installers")
    run_command("uv", "export", "-q", "--frozen", *groups, "--no-emit-project", "-o", requirements)
    run_command("uv", "venv", "-q", "--clear", "--python", PYTHON_VERSION, environment)
    run_command("uv", "pip", "sync", "-q", "--python", python, requirements)
    run_command("uv", "pip", "install", "-q", "--python", python, "--no-deps", "--refresh-package", "ecgwin", ROOT)
    path_options = ("--workpath", BUILD_DIRECTORY / "pyinstaller", "--distpath", BUILD_DIRECTORY / "frozen")
    run_command(
        python,
        "-P",
        "-m",
        "PyInstaller",
        "--noconfirm",
        "--log-level",
        "WARN",
        *path_options,
        INSTALLERS_DIRECTORY / "ecgwin.spec",
    )
    return BUILD_DIRECTORY / "frozen"


def create_empty_directory(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    return directory


def build_linux_package(frozen: Path) -> Path:
    tree = create_empty_directory(BUILD_DIRECTORY / "package")
    shutil.copytree(frozen / "ecgwin", tree / "opt/ecgwin", symlinks=True, copy_function=os.link)
    for source, target in {
        INSTALLERS_DIRECTORY / "linux/ecgwin.desktop": "usr/share/applications/ecgwin.desktop",
        ROOT / "resources/icons/ecgwin.png": "usr/share/icons/hicolor/512x512/apps/ecgwin.png",
        ROOT / "ecgwin/ui/assets/ecgwin.svg": "usr/share/icons/hicolor/scalable/apps/ecgwin.svg",
    }.items():
        (tree / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, tree / target)
    manual = tree / "usr/share/doc/ecgwin"
    manual.mkdir(parents=True)
    for name in ("README.md", "CHANGELOG.md", "docs", "resources/screenshots"):
        (manual / name).parent.mkdir(exist_ok=True)
        (ROOT / name).copy(manual / name)
    (tree / "usr/bin").mkdir()
    (tree / "usr/bin/ecgwin").symlink_to("/opt/ecgwin/ecgwin")
    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    control = Template((INSTALLERS_DIRECTORY / "linux/control").read_text(encoding="utf-8")).substitute(
        version=VERSION,
        architecture=architecture,
        glibc=platform.libc_ver()[1],
        kilobytes=sum(path.lstat().st_size for path in tree.rglob("*")) // 1024,
    )
    (tree / "DEBIAN").mkdir()
    (tree / "DEBIAN/control").write_text(control, encoding="utf-8")
    package = DIST / f"ecgwin_{VERSION}_{architecture}.deb"
    run_command("dpkg-deb", "--root-owner-group", "-Zzstd", "-z9", "--build", tree, package)
    return package


def build_windows_installer(frozen: Path) -> Path:
    name = f"ECGWin-{VERSION}-setup"
    compiler = shutil.which("iscc") or Path(os.environ["PROGRAMFILES(X86)"], "Inno Setup 6", "ISCC.exe")
    definitions = (f"/DVersion={VERSION}", f"/DFrozen={frozen / 'ecgwin'}")
    run_command(compiler, "/Q", *definitions, f"/O{DIST}", f"/F{name}", INSTALLERS_DIRECTORY / "windows/ecgwin.iss")
    return DIST / f"{name}.exe"


def build_macos_disk_image(frozen: Path) -> Path:
    volume = create_empty_directory(BUILD_DIRECTORY / "volume")
    run_command("ditto", frozen / "ECGWin.app", volume / "ECGWin.app")
    (volume / "Applications").symlink_to("/Applications")
    image = DIST / f"ECGWin-{VERSION}-{platform.machine()}.dmg"
    run_command("hdiutil", "create", "-ov", "-volname", "ECGWin", "-format", "ULMO", "-srcfolder", volume, image)
    return image


def main() -> None:
    os.umask(0o022)
    DIST.mkdir(exist_ok=True)
    build_package = {"linux": build_linux_package, "win32": build_windows_installer, "darwin": build_macos_disk_image}[
        sys.platform
    ]
    installer = build_package(freeze_application())
    megabytes = installer.stat().st_size / 1e6
    print(f"{installer}: {megabytes:.0f} MB")
    if megabytes > MAX_MEGABYTES:
        sys.exit(f"that is over the limit of {MAX_MEGABYTES} MB")


if __name__ == "__main__":
    main()
