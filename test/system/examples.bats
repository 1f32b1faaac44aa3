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

@test "the monitor example describes a job, questions its ranks and stops them" {
    bugle start --daemons 3 3>&-
    bugle run --name primes --map-by node -n 4 "$EXAMPLES/workers" 3>&- &
    workers=$!
    run -0 "$EXAMPLES/monitor" primes stop
    [[ ${lines[0]} == "primes has 4 ranks on local0 local1 local2" ]]
    [[ ${lines[3]} == "rank 2 on local2: "*" primes below "*"; keys: method" ]]
    wait $workers
}

@test "the collector example prints every report, and then that no rank is left" {
    run -0 bugle run --daemons 3 -n 4 --map-by node "$EXAMPLES/collector"
    [[ ${#lines[@]} == 10 && $output == *"rank 3, step 3: residual 0.125"* ]]
    [[ ${lines[9]} == "no more reports: the peer has ended"* ]]
}
