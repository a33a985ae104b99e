#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ./dev demo: Debian's own RDMA benchmarks between two hosts. Takes Crag's bin folder.
# The hosts are network namespaces within a user namespace, so that they need no root.
set -euo pipefail
PATH=$1:$PATH:/usr/sbin:/sbin
readonly apart=(unshare --user --map-root-user --net)

if [[ ${2-} != apart ]] && "${apart[@]}" true 2>/dev/null; then
	exec "${apart[@]}" "$0" "$1" apart
fi

# on HOST CMD...: host a is this namespace.
on() {
	local enter=()
	[[ $1 == a ]] || enter=(nsenter "--net=/proc/$$/fd/$b_namespace")
	CRAG_SOCKET=$folder/$1.sock "${enter[@]}" "${@:2}"
}

make_two_hosts() {
	local holder
	coproc unshare --net sh -c 'echo made; read -r _'
	holder=$COPROC_PID
	read -ru "${COPROC[0]}"
	exec {b_namespace}<"/proc/$holder/ns/net"
	ip link add wire0 mtu 4200 up type veth peer name wire0 mtu 4200 netns "$holder"
	echo >&"${COPROC[1]}"
	ip address add 192.0.2.1/24 dev wire0
	on b ip address add 192.0.2.2/24 dev wire0
	on b ip link set wire0 up
}

listening() {
	[[ $(ss -Hltn 'sport = 18515') ]]
}

# Runs a perftest program as a server on host a and a client on the last host.
pair() {
	local deadline=$((SECONDS + 30))
	printf '\n$ crag run %s\n' "$*"
	CRAG_SOCKET=$folder/a.sock timeout 120 crag run "$@" >/dev/null &
	server=$!
	until listening; do
		if ! kill -0 "$server" 2>/dev/null || ((SECONDS > deadline)); then
			echo "demo: the server of $1 did not start. The log of its daemon:" >&2
			cat "$folder/a.sock.log" >&2
			exit 1
		fi
		sleep 0.05
	done
	on "${hosts[-1]}" timeout --foreground 120 crag run "$@" "$address"
	wait "$server"
	server=''
}

clean_up() {
	local host
	trap '' INT TERM HUP PIPE
	[[ ! $server ]] || { kill "$server" && wait "$server"; } 2>/dev/null || true
	for host in "${hosts[@]}"; do
		on "$host" crag down || true
	done
	rm -rf "$folder"
}

hosts=() server='' folder=$(mktemp -d /tmp/crag-demo.XXXXXX)
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
if [[ ${2-} == apart ]]; then
	echo "Making two hosts, joined by a veth pair."
	make_two_hosts
	hosts=(a b) interface=wire0 address=192.0.2.1
else
	echo "This machine allows no user namespace, so one host will talk to itself."
	hosts=(a) interface=lo address=127.0.0.1
fi
for host in "${hosts[@]}"; do
	printf '\n$ crag up %s\n' "$interface"
	on "$host" crag up "$interface"
done

pair ib_write_bw -F --size 65536 --iters 20000 --noPeak --report_gbits
pair ib_send_lat -F --size 64 --iters 10000
printf '\nThose were the unmodified programs of the perftest package, over RoCE v2 on UDP sockets.\n'
