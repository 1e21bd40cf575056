# PyInstaller's recipe for the self-contained application. `build.py` runs it.
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

ICON = str(Path(SPECPATH).parent / "resources" / "icons" / "ecgwin.png")
PACKAGE = Path(find_spec("ecgwin").origin).parent
# Qt's plugins for what ECGWin never does, each of which would bring its own libraries.
UNUSED_QT = (
    "Qt/translations/", "PySide6/translations/", "egldeviceintegrations", "libqeglfs", "Qt6EglFS", "Qt6EglFs",
    "libqlinuxfb", "libqminimalegl", "libqvkkhr", "libqvnc", "plugins/generic/", "libqgtk3", "qpdf", "qtiff",
    "qwebp", "virtualkeyboard", "opengl32sw",
)  # fmt: skip
# Python's own, whose names differ between distributions. For graphics, fonts and sound the system's are used,
# since its drivers and plugins are built against them; linux/control names their packages.
BUNDLED_SYSTEM_LIBRARIES = [
    "libpython*", "libssl*", "libcrypto*", "libffi*", "libbz2*", "liblzma*", "libexpat*", "libsqlite3*",
]  # fmt: skip

analysis = Analysis(
    [str(PACKAGE / "__main__.py")],
    # Commands are imported by name.
    hiddenimports=[
        *(
            ".".join(("ecgwin", *path.relative_to(PACKAGE).with_suffix("").parts))
            for path in PACKAGE.rglob("*.py")
            if not path.stem.startswith("__")
        ),
        *collect_submodules("ecgdatakit.parsing.parsers"),
    ],
    datas=collect_data_files("ecgwin"),
    excludes=["tkinter", "PIL", "readline", "curses", "setuptools", "pkg_resources", "pytest", "_pytest"],
)


def is_required(entry):
    names = [Path(name).as_posix() for name in entry[:2]]
    return not any(part in name for name in names for part in (*UNUSED_QT, "pydicom/data/test_files/"))


def select_python_library(entry):
    """Prefer the copy that Python was built with: Qt's hook collects the system's OpenSSL, which may be older."""
    name, _, kind = entry
    path = Path(sys.base_prefix, "lib", name)
    return (name, str(path.resolve()), kind) if kind == "BINARY" and path.is_file() else entry


if sys.platform == "linux":
    analysis.exclude_system_libraries(list_of_exceptions=BUNDLED_SYSTEM_LIBRARIES)
    analysis.binaries = [select_python_library(entry) for entry in analysis.binaries]
code = PYZ(analysis.pure)


def create_executable(name, console):
    icon = None if sys.platform == "linux" else ICON
    return EXE(code, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon, upx=False)


programs = [create_executable("ecgwin", console=sys.platform != "darwin")]
if sys.platform == "win32":
    # There, a program either prints to a terminal or starts without one.
    programs.append(create_executable("ecgwin-window", console=False))
files = [entry for entry in (*analysis.binaries, *analysis.datas) if is_required(entry)]
bundle_directory = COLLECT(*programs, files, name="ecgwin", upx=False)

if sys.platform == "darwin":
    BUNDLE(
        bundle_directory,
        name="ECGWin.app",
        icon=ICON,
        bundle_identifier="org.ecgwin.ECGWin",
        version=version("ecgwin"),
        info_plist={
            "LSMinimumSystemVersion": "14.0",
            "NSHighResolutionCapable": True,
            "NSMicrophoneUsageDescription": "ECGWin can take an ECG from the sound input.",
        },
    )
