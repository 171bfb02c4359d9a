# shellcheck shell=bash
# Completion for picket. Commands and flags are read from its help, so they cannot go out of date.

_picket_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

_picket() {
	local current=${COMP_WORDS[COMP_CWORD]} program=${COMP_WORDS[0]/#\~/$HOME}
	local command='' help index word root=()

	help=$("$program" --help 2>/dev/null) || return
	for ((index = 1; index < COMP_CWORD; index++)); do
		word=${COMP_WORDS[index]}
		if [[ $word == -- ]]; then
			((index + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
			return
		elif [[ $word == -* && $help == *" $word"*(, --+([a-z-]))" "[[:upper:]\[]* ]]; then
			# The next word is this flag's value. Bash makes a word of an "=" too.
			[[ ${COMP_WORDS[index + 1]} != = ]] || ((index++))
			((++index < COMP_CWORD)) || return
			[[ $word != --root ]] || root=(--root "${COMP_WORDS[index]}")
		elif [[ $word != -* && -z $command ]]; then
			command=$word
			help=$("$program" help "$command" 2>/dev/null) || return
		fi
	done

	if [[ $current == -* ]]; then
		_picket_offer "$(sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")"
	elif [[ -z $command ]]; then
		_picket_offer "$(sed -nE 's/^  ([a-z]+) .*/\1/p' <<<"$help")"
	elif grep -qE '^Usage: .*\<(ID|NAME)\>' <<<"$help"; then
		_picket_offer "$("$program" "${root[@]}" list --quiet 2>/dev/null | grep -xE '[[:alnum:]_.+-]+')"
	fi
}

complete -o default -F _picket picket
