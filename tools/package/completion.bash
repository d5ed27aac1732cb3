# shellcheck shell=bash
# Bash completion for jvmsnoop. Commands and options come from --help, so they are never stale.

_jvmsnoop_offer() {
	mapfile -t COMPREPLY < <(compgen "$@")
}

# With nothing offered, bash completes a file's name.
_jvmsnoop() {
	local program=${1/#\~\//$HOME/} current=$2 option=$3 command=${COMP_WORDS[1]} word

	COMPREPLY=()
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -- ]] || continue
		[[ $command == trace && $option == -- && $current != */* ]] && _jvmsnoop_offer -c -- "$current"
		return 0
	done
	if ((COMP_CWORD == 1)); then
		_jvmsnoop_offer -W "--help --version $("$program" --help 2>/dev/null |
			sed -n 's/^  \([a-z]\+\) .*/\1/p')" -- "$current"
		return 0
	fi
	# Bash splits --option=value into three words.
	[[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
	case $option in
	--malloc) _jvmsnoop_offer -W 'off governed exact live' -- "$current" ;;
	--redact) _jvmsnoop_offer -W 'secrets all none' -- "$current" ;;
	--uprobes) _jvmsnoop_offer -W 'auto multi perf' -- "$current" ;;
	--fail-on) _jvmsnoop_offer -W 'info warning' -- "$current" ;;
	--user) _jvmsnoop_offer -u -- "$current" ;;
	-p | --pid) _jvmsnoop_offer -W "$(pgrep -x java 2>/dev/null)" -- "$current" ;;
	*)
		[[ $current == -* ]] && _jvmsnoop_offer -W "$("$program" "$command" --help 2>/dev/null |
			sed -n 's/^ \{2,6\}\(-., \)\?\(--[a-z-]\+\).*/\2/p')" -- "$current"
		;;
	esac
	return 0
}

complete -o default -F _jvmsnoop jvmsnoop
