#!/usr/bin/env bats
# bugle start, stop and status, and which instance a command reaches.
# shellcheck disable=SC2016 # the inner shells expand their own variables

load launch

start() {
    bugle start "$@" 3>&-
}

reached() {
    bugle run -n 1 "$@" printenv BUGLE_INSTANCE
}

daemons() {
    bugle status --json | jq -c "[.daemons[] | $1]"
}

is_lost() {
    [[ $(daemons "select(.rank == $1).state") == '["lost"]' ]]
}

@test "a background instance lasts until stop, which leaves nothing" {
    name=$(start --daemons 5 --radix 2 2>&1)
    [[ $(reached) == "$name" && $(reached) == "$name" ]]
    run -0 bugle stop
    [[ -z $output ]]
    no_run_directory_is_left
    wait_until no_process_is_left
    run -1 bugle stop
    [[ $output == *"no instance is running"* ]]
}

@test "stop ends the jobs that are running" {
    use_daemons 2
    bugle run --host local1:1 sh -c 'echo $$ >pid; exec sleep 99' 2>errors 3>&- &
    wait_until test -s pid
    bugle stop
    has_ended "$(<pid)"
    wait $! || status=$?
    ((status != 0))
    grep -q '^bugle: .*stopped' errors
}

@test "start runs its command inside, returns its status, and stops" {
    run -7 bugle start --daemons 2 -- sh -c \
        'read -r word; echo $word $BUGLE_INSTANCE; bugle run -n 1 printenv BUGLE_INSTANCE; exit 7' \
        <<<heard
    [[ ${lines[0]} == "heard ${lines[1]}" ]]
    no_run_directory_is_left
    run -127 bugle start -- ./absent
    [[ $output == "bugle: cannot run ./absent: No such file or directory" ]]
    run -137 bugle start -- sh -c 'kill -KILL $$'
}

@test "start passes TERM on to its command, and under nohup HUP does nothing" {
    run -9 nohup bugle start -- sh -c \
        'trap "exit 9" TERM; kill -HUP $PPID; kill $PPID; while :; do sleep 0.02; done' </dev/null
}

@test "start ends its instance even if the root is stopped" {
    bugle start -- sh -c 'root=$(bugle status --json | jq .daemons[0].pid); kill -STOP $root
        until grep -q "^State:.T" /proc/$root/status; do sleep 0.02; done'
    no_run_directory_is_left
}

@test "when start is killed, its command and its instance end" {
    run -137 bugle start --daemons 2 -- sh -c 'kill -KILL $PPID; exec sleep 999 >&- 2>&-' 3>&-
    wait_until no_process_is_left
}

@test "run takes the flag, the variable, the hosts, the only background instance, a private one" {
    [[ $(reached) != "$(reached)" ]]
    start --instance one
    [[ $(reached) == one ]]
    run -0 reached --host localhost
    [[ $output != one ]]
    start --instance two
    [[ $(BUGLE_INSTANCE=two reached) == two ]]
    [[ $(BUGLE_INSTANCE=two reached --host localhost) == two ]]
    [[ $(BUGLE_INSTANCE=two reached --instance one) == one ]]
    bugle stop --instance one
    [[ $(reached) == two ]]
}

@test "an unclear choice is refused with the list" {
    start --instance one --daemons 2
    start --instance two
    for command in "run true" stop status; do
        # shellcheck disable=SC2086
        run ! bugle $command
        [[ $output == *" one,"* && $output == *" two,"* && $output == *--instance* ]]
    done
}

@test "an absent instance or host, or a name in use, is refused by name" {
    start --instance one
    BUGLE_INSTANCE=other run -1 bugle run true
    [[ $output == "bugle: instance other is not running"* ]]
    run -1 bugle run --instance one --host elsewhere true
    [[ $output == "bugle: elsewhere is not a host of this instance"* ]]
    run -1 bugle stop --instance ""
    [[ $output == 'bugle: "" cannot name an instance'* ]]
    run -1 start --instance one
    [[ $output == *"instance one is already running"* && $(reached) == one ]]
}

@test "status finds a private instance, which run and stop leave alone" {
    bugle run --daemons 3 -n 1 sh -c 'echo $BUGLE_INSTANCE; exec sleep 99' >name 3>&- &
    wait_until test -s name
    [[ $(daemons .rank) == "[0,1,2]" && $(reached) != "$(<name)" ]]
    run -1 bugle stop
}

@test "a rank can run jobs in its instance, or start another" {
    start --instance outer --daemons 2
    [[ $(bugle run --instance outer --host local1:1 bugle run -n 1 printenv BUGLE_INSTANCE) == outer ]]
    [[ $(bugle run -n 1 bugle start --instance inner -- \
        sh -c 'echo ${BUGLE_RANK-none}; bugle run -n 1 printenv BUGLE_INSTANCE') == $'none\ninner' ]]
}

@test "status shows each daemon's place in the tree" {
    start --daemons 6 --radix 2
    [[ $(daemons '[.rank, .parent]') == "[[0,null],[1,0],[2,0],[3,1],[4,1],[5,2]]" ]]
    bugle status --json | jq -e '.daemons | all(.state == "up" and .host == "local\(.rank)" and
        .slots > 0 and (.listen[0] | test("^127.0.0.1:[0-9]+$")))'
    tr '\0' ' ' <"/proc/$(daemons .pid | jq '.[4]')/cmdline" | grep -e 'bugled .*--daemon=4 '
    bugle status | sed 's/ *local.*//; /^DAEMON/d' | diff - <(printf '%s\n' \
        "6 of 6 daemons are up" 0 '|- 1' '|  |- 3' '|  `- 4' '`- 2' '   `- 5')
}

@test "an instance of one host listens on no port" {
    start
    [[ $(daemons .listen) == "[[]]" ]]
}

@test "status exits 1 once a daemon is lost, and jobs then avoid it" {
    use_daemons 3
    kill -KILL "$(daemons .pid | jq '.[1]')"
    wait_until is_lost 1
    run -1 bugle status --json
    run -0 bugle run -n 2 --map-by node printenv BUGLE_HOST
    [[ $(sort <<<"$output" | xargs) == "local0 local2" ]]
    run -1 bugle run --host local1 true
    [[ $output == "bugle: local1 is lost"* ]]
}

@test "status exits 2 with no instance, or one that does not answer" {
    run -2 bugle status --json
    [[ $output == "bugle: no instance is running"* ]]
    start
    kill -STOP "$(daemons .pid | jq '.[0]')"
    run -2 bugle status --json --timeout 1
    [[ $output == "bugle: no answer in 1 s"* ]]
}

@test "what a crash left is swept by the next start" {
    mkdir -m 700 "$TMPDIR/bugle.$UID.old.0"
    touch "$TMPDIR/bugle.$UID.old.0/"{socket,background}
    bugle start --instance old -- true
    no_run_directory_is_left
}
