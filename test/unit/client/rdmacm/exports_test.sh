#!/bin/bash
# SPDX-License-Identifier: BSD-3-Clause
# Usage: exports_test.sh LIBRARY STOCK
# Programs bind at start, so the library must define exactly the stock one's symbols and nodes,
# besides newer ones.
set -euo pipefail

symbols() {
	nm -D --defined-only --format=just-symbols "$1" | sort
}

diff <(grep RDMACM_ "${0%/*}/../newer-symbols" | sort -u - <(symbols "$2")) <(symbols "$1")
[[ $(objdump -p "$1" | awk '$1 == "SONAME" || /librte_/ { print $2 }') == librdmacm.so.1 ]]
