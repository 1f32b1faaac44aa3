#!/usr/bin/env bats
# Put, fence, get, ping and the directory.

load helpers
load api/scenario

@test "each fence makes the latest values of every rank readable" {
    both_ways 9 values_follow_fences
}

@test "the largest key and value cross the tree" {
    across 2 largest_key_and_value
}

@test "a fence that timed out resumes" {
    both_ways 3 fence_resumes_after_timeout
}

@test "a rank's exit fails one fence, and later ones cover the survivors" {
    both_ways 5 fence_survives_exit
}

@test "a fence that an ended rank has missed fails without waiting for the others" {
    both_ways 3 doomed_fence_fails_at_once
}

@test "a fence says when a rank cannot enter it for a send that is held back" {
    BUGLE_UNMATCHED=1 across 2 fence_reports_held_sender
}

@test "a ping is answered for a busy rank and by every daemon" {
    across 2 ping
}

@test "a published name is unique, can be awaited, and can be withdrawn" {
    across 2 published_names
}

@test "one job finds another by name, reads its hosts and keys, and talks to it" {
    BUGLE_INSTANCE=$(start_tree)
    export BUGLE_INSTANCE
    bugle run --host local5 -n 1 "$SCENARIO" client 3>&- &
    wait_until test -e looking
    bugle run --name server --host local3,local6 --map-by node -n 3 "$SCENARIO" server
    wait $!
}
