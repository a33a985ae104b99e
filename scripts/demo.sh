#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# ./dev demo: Debian's own RDMA benchmarks between two lab hosts. Takes Crag's bin folder.
set -euo pipefail
PATH=$1:$PATH

listening() {
	[[ $(ip netns exec "crag${CRAG_LAB:+-$CRAG_LAB}-a" ss -Hltn 'sport = 18515') ]]
}

# Runs a perftest program as a server on host a and a client on host b.
pair() {
	local server deadline=$((SECONDS + 30))
	printf '\n$ %s\n' "$*"
	crag-lab exec a timeout 120 "$@" >/dev/null &
	server=$!
	until listening; do
		if ! kill -0 "$server" 2>/dev/null || ((SECONDS > deadline)); then
			echo "demo: the server of $1 did not start. The log of its daemon:" >&2
			crag-lab log a >&2
			exit 1
		fi
		sleep 0.05
	done
	crag-lab exec b timeout --foreground 120 "$@" 192.0.2.1
	wait "$server"
}

clean_up() {
	trap '' INT TERM HUP PIPE
	crag-lab down
}

# A lab that is up already is someone else's, so only one that came up here may be removed.
# Signals wait until that is known.
interrupted=''
trap 'interrupted=1' INT TERM HUP
echo "Starting two hosts with a Crag daemon each, joined by shared memory in place of a NIC."
crag-lab up
trap clean_up EXIT
trap 'exit 130' INT TERM HUP
[[ ! $interrupted ]] || exit 130

pair ib_write_bw -d crag0 -F --size 65536 --iters 20000 --noPeak --report_gbits
pair ib_send_lat -d crag0 -F --size 64 --iters 10000
printf '\nThose were the unmodified programs of the perftest package, over RoCE v2.\n'
