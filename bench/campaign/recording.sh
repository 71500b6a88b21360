# What the scripts in programs.toml record with.

record() {
    "$ENV_FUZZ" record --isolate --sanitize -- "$@"
}

# serve CLIENT PROGRAM...
serve() {
    local client=$1
    shift
    "$ENV_FUZZ" record --isolate --sanitize --client "$client" -- "$@"
}

# in_terminal COMMAND KEYS...: once it shows "first line", each KEYS is typed a second apart.
in_terminal() {
    local command=$1 keys
    shift
    {
        until grep -qs 'first line' ../screen; do sleep 0.1; done
        for keys; do sleep 1; printf %b "$keys"; done
        sleep 1
    } | TERM=xterm timeout 120 script -qefc \
        "stty rows 24 cols 80; '$ENV_FUZZ' record --isolate --sanitize -- $command" ../screen
}

# on_display WINDOW KEYS PROGRAM...: the keys have to end the program.
on_display() {
    local window=$1 keys=$2
    shift 2
    xvfb-run -a -s -noreset bash -ec '
        (window=$(timeout 60 xdotool search --sync --onlyvisible --name "$0" | head -1)
         xdotool mousemove --window "$window" 80 200 windowfocus --sync "$window" key --delay 100 $1) &
        timeout 120 "$ENV_FUZZ" record --isolate --sanitize -- "${@:2}"' "$window" "$keys" "$@"
}
