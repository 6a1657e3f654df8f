# shellcheck shell=bash
# Completion for cst. Tools, options, events and labs are asked of cst itself, so it cannot go stale.
# The helpers share the variables of _cst: cst, tool, current.

# Offers those lines of its input that continue the word; $1 is the part of the word to keep.
_cst_offer() {
    local kept=${1-} line
    # Readline replaces only what follows the last : or =.
    local settled=${current%"${current##*[:=]}"}
    [[ -z $settled || $COMP_WORDBREAKS == *"${settled: -1}"* ]] || settled=
    while IFS= read -r line; do
        line=$kept$line
        [[ $line != "$current"* ]] || COMPREPLY+=("${line#"$settled"}")
    done
}

_cst_events() {
    local lister=count
    [[ $tool != trace ]] || lister=trace
    "$cst" "$lister" --list 2> /dev/null | awk '/^[^ ]+  / { print $1 }'
}

# _cst_value OPTION VALUE_NAME KEPT
_cst_value() {
    local kept=$3 last_of_list=${current##*[,\{]}
    local list_kept=${current%"$last_of_list"}
    case "$1 $2" in
    "-e "* | "--event "*) _cst_offer "${list_kept:-$kept}" < <(_cst_events) ;;
    *" PID") _cst_offer "${list_kept:-$kept}" < <(cd /proc && compgen -G '[0-9]*') ;;
    *" SOURCE") _cst_offer "$kept" < <(printf '%s\n' perf_event fallback) ;;
    "--call-graph "*) _cst_offer "$kept" < <(printf '%s\n' auto dwarf fp none) ;;
    *" FILE" | *" PATH" | *" DIR") compopt -o default 2> /dev/null ;;
    esac
}

# _cst_tool WORD...: the words between the tool's name and the cursor.
_cst_tool() {
    local -A takes
    local option value word waiting='' command_words=-1
    while read -r option value; do
        takes[$option]=$value
    done < <("$cst" "$tool" --help=words 2> /dev/null)

    for word; do
        if ((command_words >= 0)); then
            ((++command_words))
        elif [[ $waiting ]]; then
            waiting=
        elif [[ $word == -- ]]; then
            command_words=0
        elif [[ $word != -* ]]; then
            command_words=1
        elif [[ ${takes[$word]-} && ${takes[$word]} != '[='* ]]; then
            waiting=$word
        fi
    done

    if ((command_words > 0)); then
        compopt -o default 2> /dev/null
    elif [[ $waiting ]]; then
        _cst_value "$waiting" "${takes[$waiting]}" ""
    elif ((command_words == 0)) || [[ $current == [!-]* ]]; then
        compopt -o filenames 2> /dev/null
        _cst_offer < <(compgen -c -- "$current")
    elif [[ $current == --*=* ]]; then
        option=${current%%=*}
        _cst_value "$option" "${takes[$option]-}" "$option="
    else
        _cst_offer < <(printf '%s\n' "${!takes[@]}")
    fi
}

_cst() {
    # COMP_WORDS is split at : and =, which are inside event names and options.
    local line=${COMP_LINE:0:COMP_POINT} words
    read -ra words <<< "$line"
    [[ $line != *[[:space:]] ]] || words+=("")
    local cst=${1/#\~/$HOME} tool=${words[1]-} current=${words[-1]} count=${#words[@]}
    COMPREPLY=()
    if ((count == 2)) || [[ $tool == help ]]; then
        _cst_offer < <("$cst" --help | awk '/^  [a-z]/ { print $1 }'; printf '%s\n' --help --version)
    elif [[ $tool == drill ]] && ((count == 3)); then
        _cst_offer < <("$cst" drill --help 2> /dev/null | awk '/^    [a-z]/ { print $1 }')
    elif [[ $tool == drill ]]; then
        compopt -o default 2> /dev/null
        _cst_offer < <("$cst" drill "${words[2]}" --help 2> /dev/null | grep -o -- '--[a-z-]*' | sort -u)
    elif [[ $tool != lab ]]; then
        _cst_tool "${words[@]:2:count-3}"
    elif ((count == 3)); then
        _cst_offer < <("$cst" lab 2> /dev/null | awk '/^  [0-9]/ { print $1 }')
    elif [[ ${words[-2]} == --out ]]; then
        compopt -o dirnames 2> /dev/null
    else
        _cst_offer < <("$cst" lab "${words[2]}" --help 2> /dev/null | grep -o -- '--[a-z-]*' | sort -u)
    fi
}

complete -F _cst cst
