# shellcheck shell=bash
# What the tests of faults have, beyond launch.bash. With radix 2, seven daemons form this tree:
#
#        0
#      1   2
#     3 4 5 6

load launch

PROGRAMS=$BUILD_DIR/test/system/faults

# Starts a background instance of that many daemons, with any further flags.
start_daemons() {
    BUGLE_INSTANCE=$(bugle start --radix 2 --daemons "$@" 3>&-)
    export BUGLE_INSTANCE
}

# Prints a field of a daemon's status, such as pid or listen[0].
field_of() {
    bugle status --json --timeout 30 | jq -r ".daemons[] | select(.rank == $1) | .$2"
}

# Takes DAEMON FIELD VALUE.
daemon_has() {
    [[ $(field_of "$1" "$2") == "$3" ]]
}

all_are_up() {
    bugle status >/dev/null 2>&1
}

# Sets PIDS to the daemons' process ids, by number.
note_pids() {
    # shellcheck disable=SC2034 # for the tests
    mapfile -t PIDS < <(bugle status --json --timeout 30 | jq '.daemons[].pid')
}

count_of() {
    stat -c %s "$1" 2>/dev/null || echo 0
}

# Whether the programs have tallied at least that many in the file.
has_reached() {
    (($(count_of "$1") >= $2))
}

has_lines() {
    [[ -e $1 ]] && (($(wc -l <"$1") >= $2))
}

# Starts checked messages, broadcasts and fences among ranks on those hosts.
start_traffic() {
    rm -f enough rounds
    bugle run --host "$1" "$PROGRAMS/traffic" rounds 3>&- &
    TRAFFIC=$!
    traffic_flows
}

traffic_has_reached() {
    has_reached rounds "$1" || has_ended "$TRAFFIC"
}

# Waits for a whole round that began after this call.
traffic_flows() {
    wait_until traffic_has_reached $(($(count_of rounds) + 3))
    ! has_ended "$TRAFFIC"
}

# Succeeds if no rank found anything lost, doubled, changed or out of order.
end_traffic() {
    traffic_flows
    touch enough
    wait "$TRAFFIC"
}

# Starts a job that only waits, with one rank on each host. Its ranks' ids are in the file `ranks`.
start_sleepers() {
    local commas=${1//[^,]/}
    rm -f ranks
    bugle run --host "$1" --map-by node -n $((${#commas} + 1)) \
        sh -c 'echo $$ >>ranks; exec sleep 1000' 2>complaint 3>&- &
    SLEEPERS=$!
    wait_until has_lines ranks $((${#commas} + 1))
}

# Takes a background process and the exit status that it must have.
exits_with() {
    local status=0
    wait_until has_ended "$1"
    wait "$1" || status=$?
    ((status == $2)) || { echo "the exit status was $status, not $2" && false; }
}

all_have_ended() {
    local pid
    for pid; do
        has_ended "$pid" || return
    done
}

# Requires that the sleepers' job fails with a line that names the host, and leaves no rank.
sleepers_are_lost_with() {
    exits_with "$SLEEPERS" 1
    [[ $(<complaint) == "bugle: $1: "*lost* ]] || { cat complaint && false; }
    # shellcheck disable=SC2046 # one word a rank
    wait_until all_have_ended $(<ranks)
}
