#!/usr/bin/env bats
# More than a receiver or a daemon can take.

load faults

# Takes the hosts of the receiver, which is first, and 32 senders.
survives_a_flood() {
    start_daemons 4
    note_pids
    bugle run --host "$1" "$PROGRAMS/traffic" flood >receiver 3>&- &
    flood=$!
    wait_until has_reached held 32
    start_traffic local3:1,local2:1
    end_traffic
    [[ ! -e finished ]]
    wait_until has_lines receiver 1
    wait_until grep -q '^State:.T' "/proc/$(<receiver)/status"
    kill -CONT "$(<receiver)"
    wait $flood
    has_reached finished 32
    # A sanitizer's own memory would swamp the figure.
    ! grep -qa __asan_init "$BUILD_DIR/bugled" || return 0
    for pid in "${PIDS[@]}"; do
        peak_kib=$(awk '/^VmHWM/ { print $2 }' "/proc/$pid/status")
        echo "daemon $pid peaked at $peak_kib KiB"
        ((peak_kib < 64 * 1024))
    done
}

@test "32 senders on all hosts are held back by a stopped receiver, within the budget" {
    survives_a_flood local3:9,local0:8,local1:8,local2:8
}

@test "32 senders on one host are held back by a stopped receiver, within the budget" {
    survives_a_flood local3:1,local2:32
}

@test "a receive that is stuck behind unmatched messages names their sender and tag" {
    BUGLE_UNMATCHED=1 run -0 bugle run --daemons 2 --map-by node -n 2 "$PROGRAMS/traffic" stuck
    [[ $output == "rank 1 of job "*" tag 41,"*BUGLE_UNMATCHED* ]]
}

@test "a message, key or value that is too big is refused with its limit" {
    bugle run -n 1 "$PROGRAMS/traffic" limits
}

@test "a daemon that is out of descriptors says so to a new client, and recovers" {
    (ulimit -n 64 && start_daemons 1)
    run -0 "$PROGRAMS/misfit" crowd "$(run_directories)" 0
    [[ $output == *"Too many open files"*"ulimit"* ]]
    wait_until all_are_up
}

@test "a client past the limit on clients is refused with the limit" {
    ulimit -n 18100 2>/dev/null || skip "the hard limit on descriptors is too low"
    start_daemons 1
    run -0 "$PROGRAMS/misfit" crowd "$(run_directories)" 17990
    [[ $output == "a daemon serves at most 18000 processes" ]]
    wait_until all_are_up
}
