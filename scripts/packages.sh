# SPDX-License-Identifier: BSD-3-Clause
# The Debian packages that each ./dev command needs, and installing them. Sourced by ./dev.
# shellcheck shell=bash disable=SC2034

# libdpdk-dev depends on every DPDK driver, among them memif, af_packet and the mempools,
# whose own package names change with each release.
build_packages=(gcc libc6-dev meson ninja-build pkgconf libdpdk-dev libibverbs-dev libisal-dev
	libcap-dev libjansson-dev libmnl-dev libncurses-dev librdmacm-dev liburing-dev
	libbpf-dev libxdp-dev scdoc)
demo_packages=("${build_packages[@]}" ibverbs-utils iproute2 iputils-ping perftest rdmacm-utils)
unit_packages=("${build_packages[@]}" libcriterion-dev libpcap-dev)
guest_packages=(qemu-system-x86 busybox-static cpio kmod xz-utils)
mpi_packages=(openmpi-bin netpipe-openmpi)
# Debian 13 renamed the libraries whose interface has a time in it.
t64=t64
! grep -qsx VERSION_CODENAME=bookworm /etc/os-release || t64=''
# tgt and open-iscsi would start daemons: their test unpacks them, and needs only their libraries.
app_packages=("${mpi_packages[@]}" libopenmpi-dev fio libfabric-bin qperf ucx-utils "libaio1$t64"
	"libisns0$t64" libopeniscsiusr)
test_packages=("${demo_packages[@]}" "${unit_packages[@]}" "${guest_packages[@]}" ethtool
	bash-completion dpdk dpdk-dev fakeroot gdb infiniband-diags libcap2-bin nftables procps
	python3-pytest python3-pytest-xdist python3-pyverbs python3-scapy rdma-core socat strace
	tmux tshark valgrind)
workload_packages=(ceph-common ceph-mon ceph-osd libfabric-bin libmpich-dev mpich)
package_packages=("${build_packages[@]}" build-essential debhelper)
slow_packages=("${app_packages[@]}" "${package_packages[@]}" git iperf3 lintian systemd)
lint_packages=("${unit_packages[@]}" libopenmpi-dev
	clang clang-format clang-tidy flake8 mypy shellcheck)
fuzz_packages=("${unit_packages[@]}" clang libclang-rt-dev iproute2)
bench_packages=("${demo_packages[@]}" "${unit_packages[@]}" "${guest_packages[@]}"
	"${mpi_packages[@]}" dpdk-dev ethtool qperf ucx-utils)

install_missing() {
	local missing
	if ! command -v dpkg-query >/dev/null; then
		say "this is not Debian, so nothing is installed; Crag needs the like of: $*"
		return
	fi
	mapfile -t missing < <(comm -23 <(printf '%s\n' "$@" | sort -u) \
		<(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort))
	((${#missing[@]})) || return 0

	say "installing ${missing[*]}"
	# Lists that are absent or out of date would make the installation fail.
	as_root "update the package lists" apt-get -qq update ||
		say "going on with the package lists as they are"
	as_root "install packages" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends \
		"${missing[@]}" </dev/null
}
