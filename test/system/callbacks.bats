#!/usr/bin/env bats
# Callbacks, persistent receives, the caller's own loop, and threads.

load helpers
load api/scenario

@test "callbacks run in bugle_progress and in no other call" {
    both_ways 2 callbacks_wait_for_progress
}

@test "cancel ends each receive with exactly that match, once" {
    together 1 cancel_ends_exact_matches
}

@test "close completes every operation once" {
    together 1 close_completes_everything
}

@test "a persistent receive drains what came before it, and ends after its peer's last message" {
    both_ways 2 persistent_drains
}

@test "a persistent receive keeps its place in the matching order" {
    both_ways 2 persistent_keeps_its_place
}

@test "cancelling a persistent receive, in its callback too, gives its backlog back in order" {
    both_ways 2 cancel_returns_backlog
}

@test "a callback may send, post and block, and is never nested" {
    both_ways 2 callbacks_may_block
}

@test "a persistent receive reuses its room for large messages" {
    both_ways 2 persistent_large
    BUGLE_UNMATCHED=1 across 2 persistent_large
}

@test "a child forked in a callback runs no further callbacks" {
    together 1 fork_in_callback
}

@test "a poll loop on bugle_fd misses no work" {
    both_ways 2 descriptor_misses_nothing
}

@test "bugle_fd is readable while a callback is due, and not when idle" {
    across 2 descriptor_rests_when_idle
}

@test "a poll loop on bugle_fd learns of a stuck receive" {
    BUGLE_UNMATCHED=1 across 2 descriptor_reports_stuck_receive
}

@test "threads hold separate conversations through one handle" {
    both_ways 2 threads_converse
}

@test "threads that receive alike get each message once" {
    both_ways 2 threads_share_messages
}

@test "a cancel that races with a message neither loses it nor completes twice" {
    both_ways 2 cancel_races_with_arrival
}

@test "the progress thread runs callbacks, whether or not other threads make calls" {
    both_ways 2 progress_thread
}

@test "bugle_fd misses no work while other threads block" {
    both_ways 2 descriptor_beside_threads
}

@test "close cancels the blocking calls of other threads" {
    together 2 close_cancels_blocked_threads
}

@test "close does not wait for another handle's callback" {
    together 1 close_ignores_other_handles_callback
}

@test "threads open and close handles of their own at once" {
    together 1 threads_open_and_close
}
