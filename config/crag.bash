# SPDX-License-Identifier: BSD-3-Clause
# Completion for Crag's programs. Commands and options come from their own --help.
# shellcheck shell=bash

_crag_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$cur")
}

# Completes the value of the option in $prev, if it is one that is known.
_crag_value() {
	case $prev in
	--config | --cmdline-file | --socket | --write | -w) _filedir ;;
	--root) _filedir -d ;;
	--user) _crag_offer -u ;;
	--signal) _crag_offer -A signal ;;
	--allow) _crag_offer -g -W 'all none' ;;
	--idle) _crag_offer -W 'auto spin yield nap sleep' ;;
	--log-level) _crag_offer -W 'error warning info debug' ;;
	--pause) _crag_offer -W 'keep off rx tx on' ;;
	--op) _crag_offer -W 'write read send' ;;
	--memory) _crag_offer -W 'shared heap' ;;
	--link) _crag_offer -W 'memif veth shared udp' ;;
	*) return 1 ;;
	esac
}

_crag_options() {
	_crag_offer -W "$("$@" --help 2>/dev/null | grep -oE -- '--[a-z][-a-z0-9]*' | sort -u)"
}

_crag_commands() {
	_crag_offer -W "$("$1" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p') --help"
}

_crag_names() {
	_crag_offer -W "$(compgen -G "$1$2" | cut -c "$((${#1} + 1))-")"
}

_crag() {
	local cur prev words cword
	_init_completion || return
	if ((cword == 1)); then
		_crag_commands "$1"
	elif [[ ${words[1]} == run ]]; then
		_command_offset 2
	elif _crag_value; then
		return
	elif [[ $cur == -* || ${words[1]} == check || ${words[1]} == re* ]]; then
		_crag_options "$1" "${words[1]}"
	elif [[ ${words[1]} == ping || ${words[1]} == selftest ]]; then
		_crag_offer -A hostname
	elif [[ ${words[1]} == up ]]; then
		_crag_names /sys/class/net/ '*'
	else
		_crag_offer -W "$("$1" devices 2>/dev/null | grep -o '^crag[0-9]')"
	fi
}

_crag_lab() {
	local cur prev words cword host=2
	_init_completion || return
	[[ ${words[2]-} != --user ]] || host=4
	if ((cword == 1)); then
		_crag_commands "$1"
	elif [[ ${words[1]} == exec ]] && ((cword > host)); then
		_command_offset $((host + 1))
	elif _crag_value; then
		return
	elif [[ $cur == -* || ${words[1]} == up ]]; then
		_crag_options "$1"
	else
		_crag_names /run/netns/crag- '[a-z]'
	fi
}

_crag_daemon() {
	local cur prev words cword
	_init_completion || return
	_crag_value && return
	_crag_options "$1"
	[[ $1 != *crag-perf ]] || ((cword > 1)) || _crag_offer -W pair
}

complete -F _crag crag
complete -F _crag_lab crag-lab
complete -F _crag_daemon cragd crag-perf
