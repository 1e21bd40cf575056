#!/bin/bash
# Install the Linux package in a bare Debian that has no Python, use it under Xvfb, and remove it.
# With no PACKAGE, builds one first. Needs root, debootstrap, xvfb, xdotool and desktop-file-utils.
#     installers/linux/check.sh [PACKAGE]
set -euo pipefail

package=${1:+$(realpath "$1")}
cd "$(dirname "$0")/../.."
if [ -z "$package" ]; then
    uv run --no-project installers/build.py
    package=$(realpath "$(ls -t dist/*.deb | head -1)")
fi
work=$PWD/build/installer
root=$work/debian
started=()
# debootstrap mounts proc and sys while it runs, and may be interrupted.
trap 'set +e; { kill "${started[@]}"; umount "$root/proc" "$root/sys"; } 2>/dev/null' EXIT

print_step() { echo "== $*"; }
fail() { echo "FAILED: $*" >&2; exit 1; }
apt() {
    as_root apt-get -qq --yes -o DPkg::Options::=--force-unsafe-io "$@" &>"$work/apt.log" ||
        fail "$(tail "$work/apt.log")"
}
as_root() { DEBIAN_FRONTEND=noninteractive chroot "$root" "$@"; }
as_user=(chroot --userspec=1000:1000 "$root" env -i -C /home/user HOME=/home/user USER=user LANG=C.UTF-8
    PATH=/usr/bin:/bin)
ecgwin() { "${as_user[@]}" ecgwin "$@"; }
# Xvfb keeps its screen in a file.
get_screen_checksum() { cksum <"$work/Xvfb_screen0"; }
count_windows() { xdotool search --onlyvisible --name . 2>/dev/null | wc -l; }
wait_until() {
    for _ in $(seq 120); do eval "$1" && return; sleep 1; done
    fail "timed out waiting for: $1"
}

print_step "A bare Debian"
if [ ! -e "$work/debian.ready" ]; then
    rm -rf --one-file-system "$root"
    mkdir -p "$root"
    debootstrap --variant=minbase bookworm "$root" >/dev/null
    touch "$work/debian.ready"
fi
# It is kept between runs, but loses all that the last package brought.
apt autopurge '?name(^ecgwin$)'
apt update
rm -rf "$root/home/user"
install -d -o 1000 -g 1000 "$root/home/user"
# What a booted system would have, without mounting anything.
install -d -m 1777 "$root/dev/shm"
cat /proc/cpuinfo >"$root/proc/cpuinfo"

print_step "Install"
cp "$package" "$root/tmp/ecgwin.deb"
apt --no-install-recommends install /tmp/ecgwin.deb
[ ! -e "$root/usr/bin/python3" ] || fail "the system has a Python"
desktop-file-validate "$root/usr/share/applications/ecgwin.desktop"
missing=$(as_root bash -c 'export LD_LIBRARY_PATH=/opt/ecgwin/_internal
    find /opt/ecgwin -name "*.so*" -type f -exec ldd {} + 2>&1 | grep "not found" | sort -u')
[ -z "$missing" ] || fail "libraries are missing: $missing"

print_step "Monitor, record, and visit every workspace"
rm -f "$work/display"
Xvfb -displayfd 3 -screen 0 1366x768x24 -fbdir "$work" -nolisten tcp 3>"$work/display" &
started+=($!)
wait_until '[ -s "$work/display" ]'
export DISPLAY=":$(cat "$work/display")"
"${as_user[@]}" DISPLAY="$DISPLAY" ecgwin 2>"$work/window.log" &
window=$!
started+=($window)
wait_until '{ kill -0 "$window" 2>/dev/null || fail "$(cat "$work/window.log")"; } && [ "$(count_windows)" = 1 ]'
xdotool search --onlyvisible --name '^ECGWin' windowfocus
sleep 20
before=$(get_screen_checksum)
wait_until '[ "$(get_screen_checksum)" != "$before" ]'
xdotool key ctrl+r
wait_until 'ecgwin list | grep -q SIMULATED'
for workspace in 2 3 4 5 1; do
    xdotool key "ctrl+$workspace"
    sleep 5
done
# The beds' analysis and the alarm tones run in child processes.
[ "$(pgrep -c -P "$window")" -ge 2 ] || fail "a child process of the window has exited"
! grep Traceback "$work/window.log" || fail "see $work/window.log"
cp "$work/Xvfb_screen0" "$work/screen.xwd"
[ "$(count_windows)" = 1 ] || fail "a dialog opened; see $work/screen.xwd"
kill "$window"
wait "$window"

print_step "Export and analyze"
ecgwin list --json | grep -q '"state": "complete"'
for name in wfdb:a.hea edf:b.edf dicom:c.dcm csv:d.csv pdf:e.pdf; do
    ecgwin export 1 --format "${name%:*}" --out "${name#*:}"
done
ecgwin analyze a.hea b.edf c.dcm d.csv --out analyzed
ecgwin analyze a.hea --model classic --out classic
ecgwin pca --beats a.hea --out pca
ecgwin manifold a.hea --out manifold
ecgwin evaluate a.hea >/dev/null
# The chroot has no D-Bus, so this loads the Bluetooth library and fails before any scan.
message=$(ecgwin record --device polar --port C1D2E3F4 --seconds 1 2>&1) && fail "recorded without Bluetooth"
[[ $message == *Bluetooth* && $message != *Traceback* ]] || fail "$message"
for result in "$root"/home/user/{analyzed,classic}/*.beats.csv; do
    [ "$(wc -l <"$result")" -gt 5 ] || fail "too few beats in $result"
done

print_step "Uninstall"
list_record_checksums() { find "$root/home/user/.local/share/ECGWin/records" -type f -exec cksum {} + | sort; }
before=$(list_record_checksums)
apt purge ecgwin
[ ! -e "$root/opt/ecgwin" ] || fail "the program is still there"
[ "$(list_record_checksums)" = "$before" ] || fail "the records changed"
echo "Passed: $package, $(($(stat -c %s "$package") / 1000000)) MB"
