#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: exports_test.sh LIBRARY STOCK
# Programs bind at start, so the library must define exactly the default versions of the stock
# one's public symbols, besides newer ones and Crag's own, and must lead to the stock one for the
# private symbols.
set -euo pipefail

library=$1 stock=$2

symbols() {
	nm -D --defined-only "$1" | awk '{ print $3 }' | sort
}

diff <({
	symbols "$stock" | awk '!/IBVERBS_PRIVATE|[^@]@[^@]/'
	grep IBVERBS_ "${0%/*}/../newer-symbols"
} | sort -u) <(symbols "$library" | grep -vE 'CRAGDV_|IBVERBS_PRIVATE')
for number in 25 34 57 59 64 65; do
	symbols "$library" | grep -E "^ibv_query_gid_type@+IBVERBS_PRIVATE_$number$"
done

dynamic=$(readelf -d "$library")
grep -F "[$stock]" <<<"$dynamic" | grep NEEDED
grep -F "[libibverbs.so.1]" <<<"$dynamic" | grep SONAME
if grep librte_ <<<"$dynamic"; then
	echo "the library must not use DPDK" >&2
	exit 1
fi
