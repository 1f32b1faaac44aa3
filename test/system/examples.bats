#!/usr/bin/env bats
# The programs in contrib/examples do what they say.

load helpers

EXAMPLES=$BUILD_DIR/contrib/examples

@test "the ring example passes its token through every rank" {
    run -0 bugle run --daemons 7 --radix 2 -n 14 --map-by node "$EXAMPLES/ring"
    [[ ${lines[0]} == *" 0 > 1 > 2 > 3 > 4 > 5 > 6 > 7 > 8 > 9 > 10 > 11 > 12 > 13 > 0" ]]
    [[ ${lines[1]} == "100 more laps made 1400 hops"* ]]
}

@test "the ring example also runs on its own" {
    run -0 "$EXAMPLES/ring"
    [[ ${lines[0]} == *" 0 > 0" ]]
    no_run_directory_is_left
}
