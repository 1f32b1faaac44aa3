#!/usr/bin/env bats
# However a job is ended, and whichever one process is killed, nothing is left.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck disable=SC2030,SC2031 # a helper runs in the subshell of the test that calls it

load launch

has_lines() {
    (($(wc -l <"$2") == $1))
}

# Each of 4 daemons gets a rank with a child in another session. Both ignore what they can. Writes
# "RANK SHEPHERD" lines to `ranks`, and sets `launcher`.
start_stubborn_job() {
    : >ranks
    bugle run -n 4 --map-by node "$@" sh -c '
        trap "" TERM INT HUP
        setsid sleep 999 &
        echo $BUGLE_RANK $PPID >>ranks
        wait' 2>errors 3>&- &
    launcher=$!
    wait_until has_lines 4 ranks
}

start_private_job() {
    start_stubborn_job --daemons 4 --radix 2
}

daemon_pid() {
    bugle status --json --timeout 30 | jq ".daemons[$1].pid"
}

launcher_exits_with() {
    local status=0
    wait "$launcher" || status=$?
    echo "status $status: $(<errors)"
    ((status == $1))
}

nothing_is_left() {
    wait_until no_process_is_left
    no_run_directory_is_left
}

only_daemons_are_left() {
    ! describe_test_processes | grep -E 'sleep 99[9]|bugle-shepher[d]'
}

@test "TERM ends ranks that fork and ignore it" {
    start_private_job
    kill -TERM "$launcher"
    launcher_exits_with 143
    no_run_directory_is_left
    only_daemons_are_left
    nothing_is_left
}

@test "INT and HUP reach the ranks, whose last words are shown" {
    for signal in INT HUP; do
        env --default-signal bugle run -n 1 sh -c "trap '' TERM; trap 'echo got $signal; exit' $signal
            echo >ready.$signal; sleep 999 & wait" >out 2>errors 3>&- &
        launcher=$!
        wait_until test -s ready.$signal
        kill -$signal "$launcher"
        launcher_exits_with $((128 + $(kill -l $signal)))
        [[ $(<out) == "got $signal" ]]
        nothing_is_left
    done
}

interrupt_until_ended() {
    ! kill -INT "$1" 2>/dev/null || has_ended "$1"
}

@test "repeated INT leaves nothing" {
    start_private_job
    wait_until interrupt_until_ended "$launcher"
    launcher_exits_with 130
    nothing_is_left
}

@test "USR1 is passed to every rank and ends nothing" {
    : >ranks
    bugle run --daemons 2 -n 2 --map-by node sh -c \
        'trap "echo got; exit 0" USR1; sleep 999 & echo >>ranks; wait $!' >out 2>errors 3>&- &
    launcher=$!
    wait_until has_lines 2 ranks
    kill -USR1 "$launcher"
    launcher_exits_with 0
    has_lines 2 out
}

@test "what ranks leave running ends with the job" {
    bugle start 3>&-
    run -0 bugle run -n 2 sh -c 'setsid sleep 999 & echo $!'
    has_ended "${lines[0]}"
    has_ended "${lines[1]}"
}

@test "a killed launcher leaves nothing" {
    start_private_job
    kill -KILL "$launcher"
    nothing_is_left
}

@test "a killed launcher's job ends, and the shared instance goes on" {
    bugle start --daemons 4 --radix 2 3>&-
    start_stubborn_job
    kill -KILL "$launcher"
    wait_until only_daemons_are_left
    bugle run true
}

@test "a launcher that is killed while a login hangs leaves nothing" {
    printf '#!/bin/sh\necho >hanging\nexec sleep 999\n' >"$TEST_DIR/bin/ssh"
    bugle run --host far true 3>&- &
    wait_until test -s hanging
    kill -KILL $!
    nothing_is_left
}

@test "a killed root leaves nothing, and the launcher says so" {
    start_private_job
    kill -KILL "$(daemon_pid 0)"
    launcher_exits_with 1
    grep -q '^bugle: .*daemon has died' errors
    nothing_is_left
}

@test "a killed relay leaves nothing, and the launcher names its host" {
    start_private_job
    kill -KILL "$(daemon_pid 1)"
    launcher_exits_with 1
    grep -q '^bugle: local1: .*lost' errors
    nothing_is_left
}

@test "a killed shepherd leaves nothing, and the launcher names its host" {
    start_private_job
    kill -KILL "$(awk '$1 == 3 { print $2 }' ranks)"
    launcher_exits_with 1
    grep -q '^bugle: local3: .*shepherd' errors
    nothing_is_left
}

@test "a killed keeper costs nothing, and leaves nothing" {
    bugle start --daemons 2 3>&-
    for daemon in 0 1; do
        kill -KILL "$(pgrep -P "$(daemon_pid $daemon)" -x bugle-keeper)"
    done
    bugle run -n 2 --map-by node true
    bugle stop
    nothing_is_left
}
