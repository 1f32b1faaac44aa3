#!/usr/bin/env bats
# Links that break, between the hosts of contrib/cluster. Each test's scenario runs on n0.
# shellcheck disable=SC2317 # in_cluster calls the scenarios

load faults

setup() {
    common_setup
    local why
    why=$("$TOP_DIR/contrib/cluster" -n 1 nft 'add table inet t; add chain inet t c
        add rule inet t c meta l4proto tcp reject with tcp reset' 2>&1) ||
        skip "no namespaces or no nftables: ${why%%$'\n'*}"
}

# Takes the number of hosts, then flags for the instance, which has all of them.
in_cluster() {
    { declare -f && declare -p PROGRAMS WAIT_LIMIT_S; } >definitions
    # shellcheck disable=SC2016 # for the inner shell
    "$TOP_DIR/contrib/cluster" -n "$1" bash -eEc 'source definitions
        trap "echo failed: \$BASH_COMMAND in \${FUNCNAME[*]} >&2" ERR
        export BUGLE_INSTANCE=test
        bugle start --instance test --radix 2 --host "n[0-$(($1 - 1))]:1" "${@:2}" >/dev/null
        note_pids
        scenario
        bugle stop' bash "$@" 3>&-
}

# Takes a host, input or output, and a rule.
filter() {
    ssh "$1" nft -f - <<<"table inet fault {
        chain $2 { type filter hook $2 priority 0; $3; }
    }"
}

cut_off() {
    filter "$1" input drop
    filter "$1" output drop
}

heal() {
    ssh "$1" nft flush ruleset
}

# Prints the port from which one daemon's host is connected to another daemon.
port_of_link() {
    local listen
    listen=$(field_of "$2" 'listen[0]')
    ssh "n$1" ss -Htn state established dport = ":${listen##*:}" | awk '{ sub(/.*:/, "", $3); print $3 }'
}

link_is_new() {
    [[ $(port_of_link "$1" "$2") != "$3" ]]
}

# Both ends get a reset in answer to their next packet.
reset_link() {
    local port
    port=$(port_of_link "$1" "$2")
    [[ $port ]]
    filter "n$1" input "tcp dport $port tcp flags & rst == 0 reject with tcp reset"
    filter "n$2" input "tcp sport $port tcp flags & rst == 0 reject with tcp reset"
    wait_until link_is_new "$1" "$2" "$port"
}

@test "links that are reset again and again lose nothing, and cost no host" {
    scenario() {
        start_traffic n3:1,n1:1,n2:1,n0:1
        for link in '1 0' '3 1' '2 0' '1 0' '3 1'; do
            # shellcheck disable=SC2086 # two words
            reset_link $link
            traffic_flows
        done
        end_traffic
        bugle status
    }
    in_cluster 4
}

@test "traffic goes round hosts that drop packets, one way or both, and they miss nothing" {
    scenario() {
        mkdir there && cd there
        start_traffic n1:1,n2:1,n4:1,n3:1
        through=$TRAFFIC
        cd ..
        start_traffic n3:1,n5:1,n0:1
        cut_off n1
        filter n2 input drop
        filter n4 output drop
        for daemon in 1 2 4; do
            wait_until daemon_has "$daemon" state suspect
        done
        end_traffic
        for daemon in 1 2 4; do
            daemon_has "$daemon" state suspect
            heal "n$daemon"
        done
        cd there
        TRAFFIC=$through end_traffic
        wait_until all_are_up
    }
    in_cluster 6
}

@test "hosts that stay silent, one way or both, kill their ranks, are lost, and can be added again" {
    scenario() {
        start_sleepers n1,n0
        bugle run --host n2,n3 sleep 1000 2>/dev/null &
        one_way=$!
        cut_off n1
        filter n2 input drop
        filter n3 output drop
        sleepers_are_lost_with n1
        exits_with "$one_way" 1
        for daemon in 1 2 3; do
            wait_until daemon_has "$daemon" state lost
            wait_until has_ended "${PIDS[daemon]}"
            heal "n$daemon"
        done
        bugle grow --host n1:1,n2:1,n3:1
        bugle status
        daemon_has 4 host n1
        start_traffic n1:1,n2:1,n3:1
        end_traffic
    }
    in_cluster 4 --grace 4
}

@test "an instance of one host grows over ssh, from any of its hosts" {
    scenario() {
        bugle stop
        bugle start --instance test --radix 2 >/dev/null
        bugle grow --host n1:1
        ssh n1 "$(command -v bugle)" grow --host n2:1,n3:1
        [[ $(bugle run --host n1,n2,n3 hostname | sort | xargs) == "n1 n2 n3" ]]
        daemon_has 3 parent 1

        bugle grow --host n2 2>complaint && false
        [[ $(<complaint) == "bugle: n2 has daemon 2 already" ]]
        bugle grow --host nowhere 2>complaint && false
        [[ $(<complaint) == "bugle: nowhere: "* ]]
        bugle status
    }
    in_cluster 4
}
