#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Runs a command in a clone of this checkout, inside a minimal Debian root.
set -euo pipefail

usage() {
	cat <<'END'
Usage: scripts/in-debian.sh RELEASE FOLDER CMD [ARG]...

Makes FOLDER a minimal root of the Debian RELEASE (bookworm, trixie) unless it is one, checks out
this checkout's last commit in its /crag, and runs CMD there. It needs root, git and debootstrap.
Nothing stays mounted afterwards, so rm -r removes FOLDER.
END
}

die() {
	echo "in-debian: $*" >&2
	exit 1
}

make_root() {
	if [[ -e $root/etc/os-release && ! -e $root/debootstrap ]]; then
		grep -qx "VERSION_CODENAME=$release" "$root/etc/os-release" ||
			die "$root is not Debian $release: name another folder"
		return
	fi
	[[ ! $(ls -A "$root") ]] || die "$root is neither empty nor a whole root: remove it"
	command -v debootstrap >/dev/null || die "debootstrap is missing: install its package"
	debootstrap --variant=minbase "$release" "$root"
}

# What was built there stays, for the next run.
check_out() {
	git init -q "$root/crag"
	git -C "$root/crag" fetch -q "$checkout" HEAD
	git -C "$root/crag" checkout -q --force --detach FETCH_HEAD
}

# Not chroot, under which the kernel makes no user namespace and `ip netns` cannot remount /.
enter() {
	mount --bind "$root" "$root"
	cd "$root"
	mount -t proc proc proc
	mount --rbind /sys sys
	mount --rbind /dev dev
	mount -t tmpfs -o mode=755 tmpfs run
	pivot_root . mnt
	umount --lazy /mnt
	cd /crag
	exec env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin TERM="${TERM-dumb}" "$@"
}

if (($# < 3)); then
	usage >&2
	exit 2
fi
((EUID == 0)) || die "a root of its own needs root: run this with sudo"
checkout=$(git -C "$(dirname "${BASH_SOURCE[0]}")" rev-parse --show-toplevel)
release=$1
mkdir -p "$2"
root=$(realpath "$2")
[[ $root != / ]] || die "/ is this machine's own root: name an empty folder"
make_root
check_out
cp --dereference --remove-destination /etc/hosts /etc/resolv.conf "$root/etc"
root=$root exec unshare --mount bash -ec "$(declare -f enter); enter \"\$@\"" in-debian "${@:3}"
