#!/usr/bin/env bats
# bugle_open wherever a program finds itself, and calls that must be refused.

load helpers
load api/scenario

kill_daemon_under() {
    bugle start 3>&-
    "$SCENARIO" "$1" 3>&- &
    wait_until test -e waiting
    kill -KILL "$(bugle status --json | jq '.daemons[0].pid')"
    wait $!
    wait_until no_process_is_left
}

@test "a rank opens with the name that its environment gives" {
    across 3 name_matches_environment
}

@test "a program on its own gets a private daemon, which is gone when it closes" {
    run -0 "$SCENARIO" open_and_report
    [[ $output == "daemons: 1" ]]
    no_run_directory_is_left
}

@test "a private daemon ends with a program that never closes" {
    "$SCENARIO" exit_without_closing
    wait_until no_process_is_left
}

@test "a missing bugled is reported with the remedy" {
    BUGLE_BINDIR=$PWD run -0 "$SCENARIO" open_and_report
    [[ $output == "no Bugle daemon answers"*BUGLE_BINDIR* ]]
}

@test "a program joins the only background instance" {
    start_tree
    run -0 "$SCENARIO" open_and_report
    [[ $output == "daemons: 7" ]]
}

@test "BUGLE_INSTANCE chooses among instances, and must name one that runs" {
    bugle start --instance two --daemons 2 3>&-
    bugle start --instance three --daemons 3 3>&-
    run -0 "$SCENARIO" open_and_report
    [[ $output == *"several instances"*BUGLE_INSTANCE* ]]
    BUGLE_INSTANCE=three run -0 "$SCENARIO" open_and_report
    [[ $output == "daemons: 3" ]]
    BUGLE_INSTANCE=four run -0 "$SCENARIO" open_and_report
    [[ $output == *"instance four is not running"* ]]
}

@test "BUGLE_ATTACH joins an instance or fails, and starts none" {
    run -0 "$SCENARIO" attach_and_report
    [[ $output == "no Bugle daemon answers"* ]]
    start_tree
    PMI_SIZE=4 run -0 "$SCENARIO" attach_and_report
    [[ $output == "daemons: 7" ]]
}

@test "one of several ranks of another launcher is told to use bugle run" {
    for sign in PMI_SIZE=4 OMPI_COMM_WORLD_SIZE=2 SLURM_STEP_NUM_TASKS=2 PMIX_RANK=0; do
        run -0 env $sign "$SCENARIO" open_and_report
        [[ $output == *"$sign"*"bugle run" ]]
    done
}

@test "another launcher's only rank, or a batch script, opens as usual" {
    PMI_SIZE=1 PMI_RANK=0 run -0 "$SCENARIO" open_and_report
    [[ $output == "daemons: 1" ]]
    SLURM_NTASKS=8 SLURM_PROCID=0 run -0 "$SCENARIO" open_and_report
    [[ $output == "daemons: 1" ]]
}

@test "a bad setting is refused by name" {
    BUGLE_UNMATCHED=lots run -0 "$SCENARIO" open_and_report
    [[ $output == "invalid argument: BUGLE_UNMATCHED"*lots* ]]
}

@test "two handles share a name, and each cancels only its own receives" {
    together 2 two_handles
    "$SCENARIO" two_handles
}

@test "a rank can close and open again" {
    both_ways 2 reopen
}

@test "the library adds no thread or signal handler, and leaves no descriptor or child" {
    together 1 leaves_no_trace
    "$SCENARIO" leaves_no_trace
}

@test "a forked child is refused, and its parent carries on" {
    across 2 fork_is_refused
}

@test "a daemon's death ends a blocking call and every operation" {
    BUGLE_UNMATCHED=1 kill_daemon_under daemon_dies_under_blocking_call
}

@test "a daemon's death is noticed by a program that only polls" {
    kill_daemon_under daemon_dies_under_polling
}

@test "a daemon's death wakes a loop on bugle_fd" {
    kill_daemon_under daemon_dies_under_descriptor
}

@test "every call refuses a NULL handle" {
    together 1 null_handle
}

@test "NULL arguments are refused" {
    together 1 null_arguments
}

@test "flags that a call does not take are refused" {
    together 1 bad_flags
}

@test "oversized arguments are refused with the limit" {
    together 1 oversized_arguments
}

@test "a name that does not exist is reported by every call" {
    both_ways 2 unknown_names
}

@test "wildcards are refused where one name is needed" {
    across 2 wildcards_out_of_place
}

@test "every error code has a text of its own" {
    "$SCENARIO" error_texts
}

@test "a rank that has opened again still learns that the rest of its job has ended" {
    both_ways 2 reopened_rank_sees_its_job_end
}
