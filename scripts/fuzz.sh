# SPDX-License-Identifier: BSD-3-Clause
# ./dev fuzz: builds and runs the libFuzzer targets of test/fuzz. Sourced by ./dev.
# shellcheck shell=bash

readonly fuzz_folder=build/fuzz
# The inputs that each target tries in the seeded pass.
declare -rA fuzz_runs=([config]=10000 [cm]=5000 [packets]=2000 [rings]=2000 [control]=1000)

fuzz_build() {
	CC=clang configure "$fuzz_folder" -Dtests=enabled -Db_sanitize=address,undefined \
		-Db_lundef=false -Doptimization=1 \
		-Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all -gline-tables-only' &&
		compile "$fuzz_folder" "${@/#/test/fuzz/fuzz-}"
}

# fuzz_one TARGET SECONDS: without seconds, the same inputs each time.
fuzz_one() {
	local corpus=$fuzz_folder/corpus/$1 log=$fuzz_folder/$1.log length=("-max_total_time=$2")
	if [[ ! $2 ]]; then
		corpus=$fuzz_folder/seeded/$1 length=(-seed=1 "-runs=${fuzz_runs[$1]}" -reload=0)
		rm -rf "$corpus"
	fi
	mkdir -p "$corpus"
	"${python:?}" test/fuzz/seeds.py "$1" "$corpus" || return
	# The daemon's log is dropped. Findings are not.
	if UBSAN_OPTIONS=print_stacktrace=1 "$fuzz_folder/test/fuzz/fuzz-$1" "${length[@]}" \
		-max_len=2048 -timeout=60 -print_funcs=0 -close_fd_mask=2 -artifact_prefix="$fuzz_folder/$1-" \
		"$corpus" >"$log" 2>&1; then
		sed -n "s/^#\([0-9]*\).*DONE *cov: \([0-9]*\).*/$1: \1 inputs, \2 edges, no finding/p" "$log"
	else
		grep -v '^#[0-9#]\|# Uses: ' "$log" | tail -n 80
		say "$1 failed: to replay it, give $fuzz_folder/test/fuzz/fuzz-$1 the file named above"
		return 1
	fi
}

command_fuzz() {
	local seconds='' target failed=0
	if [[ ${1-} == --seconds ]]; then
		[[ ${2-} =~ ^[1-9][0-9]*$ ]] || {
			say "--seconds takes a whole number above 0, as in --seconds 600"
			return 2
		}
		seconds=$2
		shift 2
	fi
	(($#)) || set -- "${!fuzz_runs[@]}"
	for target; do
		[[ $target && ${fuzz_runs[$target]-} ]] || {
			say "there is no target \"$target\": choose from ${!fuzz_runs[*]}"
			return 2
		}
	done
	install_missing "${fuzz_packages[@]:?}"
	fuzz_build "$@"
	for target; do
		fuzz_one "$target" "$seconds" || failed=$((failed + 1))
	done
	echo "$(($# - failed)) passed, $failed failed"
	((failed == 0))
}
