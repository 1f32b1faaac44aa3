#!/usr/bin/env bats
# What becomes of a job's input and output.
# shellcheck disable=SC2016 # the ranks expand their own variables

load launch

# The last daemon is two links from the root.
setup() {
    common_setup
    use_daemons 4
}

far_rank() {
    bugle run --host local3:1 "$@"
}

@test "no line of many ranks is lost, split or reordered" {
    bugle run -n 16 --map-by node sh -c 'seq -f "$BUGLE_RANK %g of a rank" 10000' >out
    run -0 awk '$0 != $1 " " ++seen[$1] " of a rank" { exit 1 } END { print NR }' out
    [[ $output == 160000 ]]
}

@test "a line that a full stdio buffer cut stays whole while other lines and prompts pass" {
    bugle run -n 2 sh -c '
        if [ $BUGLE_RANK = 0 ]; then
            head -c 4096 /dev/zero && touch cut
            until [ -e go ]; do sleep 0.02; done
            echo end
        else
            until [ -e cut ]; do sleep 0.02; done
            echo other && printf prompt >&2
            until [ -e go ]; do sleep 0.02; done
        fi' >out 2>errors 3>&- &
    wait_until grep -q prompt errors
    touch go
    wait $!
    cmp out <(echo other && head -c 4096 /dev/zero && echo end)
}

@test "output's bytes are unchanged, and stdout stays apart from stderr" {
    head -c 3000001 /dev/urandom >one
    head -c 2500000 /dev/zero >two
    far_rank sh -c 'cat one & cat two >&2; wait' >out 2>errors
    cmp one out
    cmp two errors
}

@test "--tag-output starts each line with its rank, and ends the last" {
    bugle run -n 2 --tag-output sh -c 'printf "a\n\nb"; echo c >&2' >out 2>errors
    [[ $(sort -s -k 1,1 out) == $'[0] a\n[0] \n[0] b\n[1] a\n[1] \n[1] b' ]]
    [[ $(sort errors) == $'[0] c\n[1] c' ]]
}

@test "a prompt is shown before it is answered" {
    # shellcheck disable=SC2094
    { wait_until grep -sq 'name? ' out && echo Ann; } |
        far_rank sh -c 'printf "name? "; read -r name; echo "hello $name"' >out
    [[ $(<out) == "name? hello Ann" ]]
}

@test "a progress bar that never rests is shown" {
    far_rank bash -c 'until [[ -s out ]]; do printf .; read -rt 0.02 <><(:); done; true' >out
    [[ $(<out) == .* ]]
}

@test "input of any size reaches a distant rank 0 unchanged" {
    for size in 0 1 65535 65536 65537 20000000; do
        head -c $size /dev/urandom >in
        [[ $(far_rank cksum <in) == "$(cksum <in)" ]]
    done
}

@test "other ranks, and all when it is closed, find the input empty" {
    run -0 bugle run -n 3 --tag-output wc -c <<<hello
    [[ $(sort <<<"$output" | xargs) == "[0] 6 [1] 0 [2] 0" ]]
    [[ $(far_rank wc -c <&-) == 0 ]]
}

@test "input that rank 0 does not read is left unread" {
    truncate -s 100M in
    { far_rank sh -c 'head -c 1 >/dev/null; bugle status >/dev/null' && wc -c >left; } <in
    (($(<left) > 99 << 20))
}

@test "a closed output ends the job as it would end a pipeline" {
    far_rank yes 2>errors | head -n 1 >out
    [[ ${PIPESTATUS[0]} == 141 && $(<out) == y && ! -s errors ]]
}

@test "output that cannot be written is an error" {
    far_rank echo lost >/dev/full 2>errors || status=$?
    [[ $status == 1 && $(<errors) == "bugle: cannot write the job's output: No space left"* ]]
}

bytes_written_by() {
    awk '/^wchar/ { print $2 }' "/proc/$1/io"
}

is_held_back() {
    local before
    before=$(bytes_written_by "$1")
    bugle status >/dev/null && far_rank true && ((before > 65536)) &&
        ((before == $(bytes_written_by "$1")))
}

@test "a stalled output holds the rank back, hinders nobody else, and loses nothing" {
    {
        far_rank sh -c 'echo $$ >pid; exec head -c 100M /dev/zero' |
            { wait_until test -e go && wc -c >count; }
    } 3>&- &
    wait_until test -s pid
    wait_until is_held_back "$(<pid)"
    (($(bytes_written_by "$(<pid)") < 32 << 20))
    touch go
    wait $!
    (($(<count) == 100 << 20))
}

@test "TERM ends a run whose output is stalled" {
    mkfifo stalled
    bugle run -n 1 sh -c 'echo $$ >pid; exec yes' 1<>stalled 3>&- &
    wait_until test -s pid
    wait_until is_held_back "$(<pid)"
    kill -TERM $!
    wait $! || status=$?
    ((status == 143))
    has_ended "$(<pid)"
}
