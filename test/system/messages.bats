#!/usr/bin/env bats
# Sending and receiving: each form, each size, and which receive gets which message.

load helpers
load api/scenario

@test "a status gives the sender, the length and any 64-bit tag" {
    both_ways 2 status_describes_message
}

@test "a non-blocking call copies its array of iovecs" {
    both_ways 2 iovec_array_is_copied
}

@test "buffers travel whole, and a callback can keep the one it is lent" {
    both_ways 2 buffers
}

@test "the library allocates room of just the right size" {
    both_ways 2 allocated_receives
}

@test "a message may be cut into iovecs differently at each end" {
    across 2 many_iovecs
}

@test "messages may be empty" {
    both_ways 2 empty_messages
}

@test "sizes around every internal boundary arrive intact" {
    both_ways 2 boundary_sizes
}

@test "truncation fills what fits and reports both lengths" {
    both_ways 2 truncation
}

@test "a rank can send to itself" {
    together 1 to_itself
}

@test "a message of 1 GiB crosses relays" {
    across 2 gibibyte
}

@test "a message of 1 GiB waits for its receive" {
    together 2 gibibyte_early
}

@test "a message of 1 GiB can be polled for" {
    together 2 gibibyte_polled
}

@test "posted receives match in the order posted" {
    both_ways 2 posted_order
}

@test "waiting messages match in the order that they arrived" {
    both_ways 3 arrival_order
}

@test "ignored bits of a tag are not compared" {
    across 2 masks
}

@test "a peek leaves the message for the next receive" {
    across 2 peek
}

@test "random traffic among all ranks arrives once, whole and in order" {
    across 9 random_traffic
    together 3 random_traffic
}

@test "random traffic also arrives when senders are held back" {
    BUGLE_UNMATCHED=1 across 5 random_traffic
}

@test "a large broadcast reaches every rank, the sender too" {
    across 9 large_broadcast
}

@test "many broadcasts from every rank arrive once and in order" {
    both_ways 9 everyone_broadcasts
}

@test "broadcasts keep their order among other sends" {
    both_ways 9 broadcasts_keep_order
}

@test "a broadcast passes over ranks that have ended" {
    across 9 broadcast_skips_ended_ranks
}

@test "a process outside a job can broadcast to it" {
    start_tree
    bugle run --name audience --map-by node -n 9 "$SCENARIO" audience 3>&- &
    "$SCENARIO" speaker
    wait $!
}
