#!/usr/bin/env bats
# bugle grow and bugle drain.

load faults

hosts_of_a_job() {
    bugle run --map-by node -n "$1" printenv BUGLE_HOST | sort -u | xargs
}

@test "an instance of one host grows while a job runs, and new jobs use the new hosts" {
    start_daemons 1
    start_traffic localhost:2
    bugle grow --daemons 1
    bugle grow --daemons 3
    end_traffic
    [[ $(hosts_of_a_job 5) == "local0 local1 local2 local3 local4" ]]
    daemon_has 4 parent 1
    start_traffic local4:1,local2:1,local0:1
    end_traffic
}

@test "a new daemon whose preferred parent is gone joins further up" {
    start_daemons 3
    kill -KILL "$(field_of 1 pid)"
    wait_until daemon_has 1 state lost
    bugle drain local2
    bugle grow --daemons 3
    daemon_has 3 parent 0
    daemon_has 5 parent 0
    [[ $(hosts_of_a_job 4) == "local0 local3 local4 local5" ]]
}

@test "two grows at once get daemons of their own" {
    start_daemons 1
    bugle grow --daemons 3 3>&- &
    bugle grow --daemons 3
    wait $!
    [[ $(hosts_of_a_job 7 | wc -w) == 7 ]]
}

@test "drain waits for a host's jobs, and meanwhile gives it no more" {
    start_daemons 3
    note_pids
    start_traffic local1:1,local2:1
    run -1 bugle drain --timeout 1 local1
    [[ $output == *"local1 takes no new jobs, and will leave when job "* ]]
    bugle drain local1 3>&- &
    [[ $(hosts_of_a_job 4) == "local0 local2" ]]
    run -1 bugle run --host local1 true
    [[ $output == *"local1 is being drained"* ]]
    run ! has_ended $!
    end_traffic
    wait $!
    wait_until has_ended "${PIDS[1]}"
    run -0 bugle status
    [[ ${lines[0]} == "2 of 2 daemons are up" ]]
}

@test "traffic through relays that are drained loses nothing" {
    start_daemons 9
    start_traffic local7:1,local8:1,local4:1,local5:1
    bugle drain local1,local3
    bugle status
    traffic_flows
    bugle drain local2
    bugle status
    end_traffic
}

@test "draining a lost host takes it off the list" {
    start_daemons 3
    kill -KILL "$(field_of 2 pid)"
    wait_until daemon_has 2 state lost
    bugle drain local2
    bugle status
}

@test "grow and drain refuse what they cannot do" {
    run -1 bugle grow --daemons 1
    [[ $output == *"no instance is running"* ]]
    start_daemons 2
    run -2 bugle grow
    run -2 bugle grow --daemons 1 --host a
    run -2 bugle drain
    run -1 bugle grow --daemons 59999
    [[ $output == *"at most 60000 daemons"* ]]
    run -1 bugle drain local0
    [[ $output == *"local0 has the root"* ]]
    run -1 bugle drain nowhere
    [[ $output == *"nowhere is not a host of this instance" ]]
    bugle status
}

@test "a watcher hears of hosts that join, leave and are lost" {
    start_daemons 2
    "$PROGRAMS/jobs" print-hosts >events 3>&- &
    wait_until has_reached ready 1
    bugle grow --daemons 1
    bugle drain local1
    kill -KILL "$(field_of 2 pid)"
    wait_until has_lines events 3
    bugle stop
    wait $!
    [[ $(<events) == $'joined local2 0.2\nleft local1 0.1\nlost local2 0.2' ]]
}
