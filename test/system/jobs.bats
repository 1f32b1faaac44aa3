#!/usr/bin/env bats
# <bugle/jobs.h>. Most of the checks are in faults/jobs.c.

load faults

setup() {
    common_setup
    start_daemons 4
}

# Runs as a rank on a leaf, so that all it says and hears crosses the tree.
scenario() {
    bugle run --host local3:1 "$PROGRAMS/jobs" "$@"
}

@test "a spawn takes hosts, size, mapping, directory, variables and name, or inherits them" {
    INHERITED=inherited run -0 scenario placement
    [[ $(sort <<<"$output") == "0/2 local2 / given
0/3 local2 $PWD inherited
1/2 local1 / given
1/3 local2 $PWD inherited
2/3 local1 $PWD inherited" ]]
}

@test "a wait gives the first failure, with its rank and host, or times out" {
    scenario statuses
}

@test "a signal reaches one rank or all, even before they have started" {
    scenario signals
}

@test "a spawned job's output is written before the wait returns, or is discarded" {
    scenario output >out 2>errors
    [[ $(wc -l <out) == 600001 && $(tail -n 1 out) == waited ]]
    [[ $(xargs <errors) == "complaint complaint complaint" ]]
}

@test "spawned jobs end when their spawner is killed" {
    "$PROGRAMS/jobs" abandon 3>&- &
    wait_until has_lines pids 3
    kill -KILL $!
    mapfile -t ranks <pids
    wait_until all_have_ended "${ranks[@]}"
}

@test "each exit is reported once with its status, to early and late watchers" {
    job=$(scenario watches)
    scenario watch-ended "$job"
    "$PROGRAMS/jobs" watch-ended "$job"
}

@test "only the last 1,024 jobs are remembered" {
    scenario watch-forgotten
}

@test "a rank that watches its own job hears of all but itself" {
    bugle run -n 5 --map-by node "$PROGRAMS/jobs" watch-own
}

@test "an exit comes after the rank's last message, behind a persistent receive's backlog too" {
    scenario last-words
}

@test "the ranks of a lost host are reported with an unknown status, and the wait names the host" {
    scenario lose-host 3>&- &
    wait_until has_reached ready 1
    kill -KILL "$(field_of 2 pid)"
    wait $!
}

@test "a sender hears of a message that its receiver never took, and of no other" {
    scenario undelivered
}

@test "unwatch and close end just their own watches, once" {
    scenario unwatch
}

@test "bad arguments are refused" {
    scenario bad-arguments
}

@test "a client that is killed in the middle of a write delivers none of it, and harms no one" {
    start_traffic local1:1,local2:1
    scenario mid-write
    end_traffic
}

@test "the farm finishes every task while its workers die" {
    run -0 "$BUILD_DIR/contrib/examples/farm" 100 4 30
    [[ $output == "78498 primes below 1000000; "[1-9]*" workers replaced" ]]
}
