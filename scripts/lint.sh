# SPDX-License-Identifier: BSD-3-Clause
# ./dev lint: every check that reads the code without running it. Sourced by ./dev.
# shellcheck shell=bash

code_files() {
	find dev .ci app config doc drivers lib scripts test -type f -not -path '*/__pycache__/*' "$@" -print0
}

lint_format() {
	code_files -name '*.[ch]' | xargs -0 clang-format --dry-run --Werror
}

lint_shell() {
	code_files | xargs -0 awk 'FNR == 1 && (/^#!.*[\/ ](ba)?sh$/ || FILENAME ~ /\.(ba)?sh$/) {
		print FILENAME } { nextfile }' | xargs -d '\n' shellcheck --external-sources
}

lint_python() {
	code_files -name '*.py' | xargs -0 /usr/bin/flake8
}

lint_types() {
	MYPYPATH="test" /usr/bin/mypy --strict --no-error-summary --cache-dir build/mypy \
		scripts/*.py test/lab.py test/bench
}

# Some of gcc's warnings come only with optimisation, so this is the build that the tests run. It
# keeps -Werror from then on.
lint_gcc() {
	compile_main -Dtests=enabled -Dwerror=true
}

# clang's warnings do not depend on optimisation.
# clang-tidy then gives clang's warnings, so nothing need be compiled.
lint_clang() {
	CC=clang configure build/clang -Dtests=enabled -Dwerror=true -Dbuildtype=plain -Ddebug=false
}

# This runs the static analyser too: see .clang-tidy. With -O3 it reads the system's headers as
# the real build does.
lint_tidy() {
	code_files -name '*.c' | xargs -0 -n 1 -P "$(nproc)" \
		clang-tidy --quiet -p build/clang --extra-arg=-O3 --extra-arg="-I$PWD/include" \
		--extra-arg={-Xclang,-analyzer-config,-Xclang,"max-nodes=$analyser_steps"} 2>&1 |
		sed '/^[0-9]* warnings\? generated\.$/d'
}

command_lint() {
	# For each function. The first is the analyser's default, and takes five minutes.
	local check failed=() analyser_steps=225000
	if [[ $* == --brief ]]; then
		analyser_steps=30000
	elif (($#)); then
		say "lint takes only --brief: see ./dev --help"
		return 2
	fi
	install_missing "${lint_packages[@]:?}"
	for check in format shell python types gcc clang tidy; do
		say "checking: $check"
		"lint_$check" || failed+=("$check")
	done
	((${#failed[@]})) || return 0
	say "these checks failed: ${failed[*]}"
	return 1
}
