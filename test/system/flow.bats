#!/usr/bin/env bats
# Timeouts, slow receivers, and peers that come late or end early.

load helpers
load api/scenario

@test "a receive times out no sooner than asked, and leaves nothing posted" {
    across 2 receive_times_out
}

@test "a send that times out half written delivers nothing" {
    both_ways 2 timed_out_send_delivers_nothing
}

@test "a send that times out while held back delivers nothing" {
    BUGLE_UNMATCHED=1 both_ways 2 timed_out_held_send_delivers_nothing
}

@test "a receive that times out or is cancelled in mid-message loses nothing" {
    both_ways 2 interrupted_receive_loses_nothing
}

@test "a half-sent message does not block a receive from anyone" {
    both_ways 3 stalled_message_blocks_nobody
}

@test "a signal every millisecond disturbs no call" {
    across 2 signals_every_millisecond
    "$SCENARIO" signals_every_millisecond
}

@test "two ranks that send each other 100 MB at once both finish" {
    both_ways 2 exchange_100_mb
}

@test "a full peer does not delay sends to another" {
    both_ways 3 full_peer_delays_no_other
}

@test "a flush waits until the receivers' daemons have everything" {
    both_ways 2 flush_waits_for_delivery
}

@test "close lets unfinished sends finish" {
    BUGLE_LINGER=100 across 2 close_lingers
}

@test "close cancels the sends that outlast BUGLE_LINGER" {
    BUGLE_LINGER=0 both_ways 2 linger_runs_out
}

@test "the unmatched limit holds back and names one sender, and spares the others" {
    BUGLE_UNMATCHED=1 across 3 unmatched_limit
}

@test "a message longer than the rings can be sent with a timeout of 0" {
    across 2 long_message_is_sent_by_polling
}

@test "blocking sends that wait in a circle above the limit get an error" {
    BUGLE_UNMATCHED=1 across 3 mutual_sends_above_the_limit
    BUGLE_UNMATCHED=1 across 1 mutual_sends_above_the_limit
}

@test "a sender that stalls yields its receive to one that waits its turn, and is not stuck" {
    BUGLE_UNMATCHED=1 across 3 stalled_sender_yields_its_receive
}

@test "messages above the unmatched limit arrive from many senders at once" {
    BUGLE_UNMATCHED=1 across 6 many_large_senders
}

@test "messages wait for a rank that has not opened yet" {
    both_ways 2 messages_wait_for_late_rank
}

@test "messages survive their sender's exit, and news of it never overtakes them" {
    both_ways 5 exit_never_overtakes_data
}

@test "calls that name an ended peer fail, and any-rank receives only when none is left" {
    both_ways 3 ended_peer_is_reported
}

@test "sends under way fail when the receiver ends" {
    both_ways 2 receiver_ends_during_send
}

@test "a message cut short by its sender's exit is discarded" {
    both_ways 2 sender_ends_during_send
}

@test "a flush fails only for a receiver that ended before it had everything" {
    both_ways 3 flush_tells_what_was_lost
}
