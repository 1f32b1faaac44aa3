# shellcheck shell=bash
# Ways to run the scenarios of this folder.

SCENARIO=$BUILD_DIR/test/system/api/scenario
# In a binary tree of seven, three relays lie between the first two of these.
HOSTS=local3,local6,local4,local5,local0,local1,local2

in_tree() {
    bugle start --daemons 7 --radix 2 -- "$@"
}

# across RANKS SCENARIO: the ranks take the hosts in turn.
across() {
    in_tree bugle run --host $HOSTS --map-by node -n "$1" "$SCENARIO" "$2"
}

# together RANKS SCENARIO: all on one daemon.
together() {
    rm -f ./* # the signs of an earlier run
    bugle run -n "$1" "$SCENARIO" "$2"
}

both_ways() {
    across "$@"
    together "$@"
}

start_tree() {
    bugle start --daemons 7 --radix 2 3>&-
}
