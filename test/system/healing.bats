#!/usr/bin/env bats
# Daemons that die or stop while jobs run.

load faults

@test "when a relay is killed, its jobs end naming it, and others lose nothing" {
    start_daemons 7
    note_pids
    start_sleepers local1,local5
    start_traffic local3:2,local4:1,local6:1,local0:1
    kill -KILL "${PIDS[1]}"
    sleepers_are_lost_with local1
    end_traffic
    daemon_has 1 state lost
    daemon_has 3 parent 0
}

@test "a relay that is told to end leaves its children with a new parent" {
    start_daemons 4
    start_traffic local3:1,local2:1
    kill -TERM "$(field_of 1 pid)"
    wait_until daemon_has 1 state lost
    end_traffic
}

@test "a ping fails when the daemon that was to answer it dies" {
    start_daemons 2
    note_pids
    kill -STOP "${PIDS[1]}"
    bugle run --host local0:1 "$PROGRAMS/traffic" ping 3>&- &
    wait_until has_reached asking 1
    kill -KILL "${PIDS[1]}"
    exits_with $! 0
}

@test "order and flush cover what a rank sent before it closed and opened again" {
    start_daemons 2
    note_pids
    bugle run -n 2 --map-by node "$PROGRAMS/traffic" reopen 3>&- &
    wait_until has_reached ready 1
    kill -STOP "${PIDS[1]}"
    touch stopped
    wait_until has_reached reopened 1
    kill -CONT "${PIDS[1]}"
    exits_with $! 0
}

@test "callbacks get the messages that a daemon delivered before it died" {
    start_daemons 1
    "$PROGRAMS/traffic" orphan 3>&- &
    wait_until has_reached ready 1
    note_pids # which the daemon answers only after it has passed the messages on
    kill -KILL "${PIDS[0]}"
    wait_until has_ended "${PIDS[0]}"
    touch killed
    exits_with $! 0
}

@test "traffic survives several deaths at once, of a parent with its child too" {
    start_daemons 12
    note_pids
    start_traffic local7:1,local8:1,local9:1,local11:1,local6:1
    kill -KILL "${PIDS[1]}" "${PIDS[3]}" "${PIDS[2]}"
    end_traffic
    wait_until daemon_has 3 state lost
    daemon_has 7 parent 0
}

@test "traffic survives the death of each new parent in turn, and of one that is being dialled" {
    start_daemons 7 --radix 1
    note_pids
    start_traffic local6:2,local0:2
    kill -KILL "${PIDS[5]}"
    wait_until daemon_has 6 parent 4
    kill -KILL "${PIDS[4]}"
    wait_until daemon_has 6 parent 3
    kill -STOP "${PIDS[2]}"
    port=$(field_of 2 'listen[0]')
    kill -KILL "${PIDS[3]}"
    is_dialled() {
        ss -Htnp state established dst "$port" | grep -q "pid=${PIDS[6]}," ||
            daemon_has 6 parent 1 # the dial lasts under a second, and may have been missed
    }
    wait_until is_dialled
    kill -KILL "${PIDS[2]}"
    end_traffic
    daemon_has 6 parent 1
}

@test "traffic goes round a stopped daemon, whose ranks miss nothing when it returns in time" {
    start_daemons 5
    note_pids
    mkdir there && cd there
    start_traffic local1:1,local3:1,local2:1
    through=$TRAFFIC
    cd ..
    start_traffic local3:1,local4:1,local2:1
    kill -STOP "${PIDS[1]}"
    wait_until daemon_has 1 state suspect
    run -1 bugle status
    end_traffic
    daemon_has 1 state suspect
    kill -CONT "${PIDS[1]}"
    cd there
    TRAFFIC=$through end_traffic
    wait_until all_are_up
}

@test "a daemon that is stopped past the grace is lost, and kills its ranks when it returns" {
    start_daemons 4 --grace 1
    note_pids
    start_sleepers local3,local2
    kill -STOP "${PIDS[3]}"
    wait_until daemon_has 3 state lost
    wait_until has_ended "$SLEEPERS"
    kill -CONT "${PIDS[3]}"
    sleepers_are_lost_with local3
    wait_until has_ended "${PIDS[3]}"
    daemon_has 1 state up
}

@test "no daemon is lost when the whole instance is suspended for longer than the grace" {
    start_daemons 7 --grace 2
    start_traffic local3:1,local1:1,local6:1
    mapfile -t suspended < <(test_processes | xargs ps -o pid=,comm= -p | awk '/bugle|traffic/ { print $1 }')
    kill -STOP "${suspended[@]}"
    sleep 7.5 # the silence that makes a suspect, the grace, and the root's margin
    kill -CONT "${suspended[@]}"
    end_traffic
    bugle status
}

@test "jobs outlast a root that is stopped until every other daemon has hung up on it" {
    start_daemons 5
    note_pids
    start_traffic local3:1,local4:1,local2:1,local0:1
    port=$(field_of 0 'listen[0]')
    kill -STOP "${PIDS[0]}"
    is_redialled_by_a_leaf() {
        ss -Htnp dst "$port" | grep -q "pid=${PIDS[3]},"
    }
    wait_until is_redialled_by_a_leaf
    kill -CONT "${PIDS[0]}"
    end_traffic
    wait_until all_are_up
}

@test "with --keep-going, survivors are told of a lost host and carry on" {
    start_daemons 5
    bugle run --keep-going --host local3:2,local4:2,local2:1,local0:1,local1:1 \
        "$PROGRAMS/traffic" survive 2>complaint 3>&- &
    wait_until has_reached ready 7
    kill -KILL "$(field_of 1 pid)"
    exits_with $! 1
    cat complaint
    has_reached survived 6
    [[ $(tail -n 1 complaint) == "bugle: the first failure was on local1: "* ]]
}

@test "with --keep-going, survivors are told of a killed rank, whose status is the job's" {
    start_daemons 4
    # shellcheck disable=SC2016 # for the ranks' shell
    bugle run --keep-going --host local3:2,local2:2 \
        sh -c 'echo $$ >pid$BUGLE_RANK; exec "$0" survive' "$PROGRAMS/traffic" 3>&- &
    wait_until has_reached ready 4
    kill -KILL "$(<pid3)"
    exits_with $! 137
    has_reached survived 3
}
