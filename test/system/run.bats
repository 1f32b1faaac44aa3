#!/usr/bin/env bats
# bugle run: where ranks go, what they are given, and what their ends come to.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck disable=SC2030,SC2031 # a helper runs in the subshell of the test that calls it

load launch

# Prints each rank's host, in the order of the ranks.
placement() {
    bugle run "$@" sh -c 'echo $BUGLE_RANK $BUGLE_HOST' | sort -n | cut -d ' ' -f 2 | xargs
}

@test "by slot each host fills in turn, and by node they take turns" {
    use_daemons 3
    [[ $(placement --host local2:3,local1:1) == "local2 local2 local2 local1" ]]
    [[ $(placement --host local2:3,local1:1 --map-by node) == "local2 local1 local2 local2" ]]
    [[ $(placement -n 3 --map-by node) == "local0 local1 local2" ]]
    printf 'local1 slots=2\nlocal0:2\n' >hosts
    [[ $(placement --hostfile hosts -n 3 --map-by slot) == "local1 local1 local0" ]]
}

@test "more ranks than slots start over" {
    use_daemons 2
    [[ $(placement --host local0:2,local1:1 -n 7) == \
        "local0 local0 local1 local0 local0 local1 local0" ]]
}

@test "without -n there is a rank for each core that may be used" {
    run -0 bugle run echo rank
    ((${#lines[@]} == $(nproc)))
    core=$(awk -F '[-,\t]' '/^Cpus_allowed_list/ { print $2 }' /proc/self/status)
    run -0 taskset -c "$core" bugle run awk '/^Cpus_allowed_list/ { print $2 }' /proc/self/status
    [[ $output == "$core" ]]
}

@test "this host's several names are one daemon, with their slots added" {
    run -0 bugle run --host localhost:1,127.0.0.1:2 printenv BUGLE_LOCAL_SIZE
    [[ ${lines[*]} == "3 3 3" ]]
}

@test "ranks know their job, rank and size, here and overall" {
    use_daemons 2
    bugle run --host local0:2,local1:1 --map-by node sh -c \
        'echo $BUGLE_RANK/$BUGLE_SIZE $BUGLE_LOCAL_RANK/$BUGLE_LOCAL_SIZE $BUGLE_JOB' | sort >out
    job=$(awk 'END { print $3 }' out)
    diff out - <<<"0/3 0/2 $job"$'\n'"1/3 0/1 $job"$'\n'"2/3 1/2 $job"
    ((job > 0 && $(bugle run -n 1 printenv BUGLE_JOB) > job))
}

@test "ranks get the launcher's bytes, umask and limit, and not the daemon's" {
    export ONLY_AT_START=1
    use_daemons 2
    unset ONLY_AT_START
    export ODD=$'a b\'"$HOME`x`\\\n\t*\xff=%s'
    mkdir "$ODD" && cd "$ODD"
    umask 027
    ulimit -Sn 200
    show='printf "<%s>" "$@" "$ODD" "$(pwd -P)" "${ONLY_AT_START-}"; umask; ulimit -Sn'
    cmp <(bugle run --host local1:1 sh -c "$show" sh "$ODD" "" -n --help) \
        <(sh -c "$show" sh "$ODD" "" -n --help)
}

@test "a rank has only the standard descriptors and PMI_FD, and no signal blocked or ignored" {
    run -0 bugle run -n 1 sh -c 'echo $PMI_FD; ls -v /proc/$$/fd'
    [[ ${lines[*]:1} == "0 1 2 ${lines[0]}" ]]
    run -0 env --ignore-signal=PIPE,CHLD,QUIT --block-signal=USR1 \
        bugle run -n 1 awk '/^Sig(Blk|Ign)/ { print substr($2, 10) }' /proc/self/status
    [[ ${lines[*]} == "0000000 0000000" ]]
}

@test "a failed rank gives its status, and one message with rank and host" {
    run -3 bugle run --daemons 3 -n 3 --map-by node sh -c '[ $BUGLE_RANK = 2 ] && exit 3; sleep 99'
    [[ $output == "bugle: local2: rank 2 exited with status 3" ]]
    no_process_is_left
}

@test "a rank killed by a signal gives 128 plus the signal" {
    run -138 bugle run --daemons 1 -n 1 sh -c 'kill -USR1 $$'
    [[ $output == "bugle: local0: rank 0 was killed by signal 10 (User defined signal 1)" ]]
}

@test "a missing program gives 127, and one that cannot run 126, said once" {
    run -127 bugle run --daemons 2 -n 8 ./absent
    [[ $output == "bugle: local"?": rank "?" cannot run ./absent: No such file or directory" ]]
    touch plain
    run -126 bugle run --daemons 2 -n 8 ./plain
    [[ $output == "bugle: local"?": rank "?" cannot run ./plain: Permission denied" ]]
}

@test "with --keep-going the others finish, and the status is the first failure's" {
    # shellcheck disable=SC2094 # rank 0 waits until the launcher has reported rank 1
    bugle run --daemons 1 -n 3 --keep-going sh -c '
        [ $BUGLE_RANK != 1 ] || exit 5
        until grep -q "rank 1" errors; do sleep 0.02; done
        echo finished
        [ $BUGLE_RANK != 0 ] || exit 6' >out 2>errors || status=$?
    ((status == 5))
    [[ $(xargs <out) == "finished finished" ]]
    diff errors - <<-END
		bugle: local0: rank 1 exited with status 5
		bugle: local0: rank 0 exited with status 6
		bugle: the first failure was on local0: rank 1 exited with status 5
	END
}

@test "128 ranks run under a low soft limit, and a low hard limit is told what it needs" {
    ulimit -Sn 256
    run -0 bugle run -n 128 sh -c 'echo rank'
    ((${#lines[@]} == 128))
    run -1 prlimit --nofile=64 bugle run -n 128 true
    [[ $output =~ "128 ranks need a ulimit -Hn of "([0-9]+) ]]
    prlimit --nofile="${BASH_REMATCH[1]}" bugle run -n 128 true
}

@test "many ranks that exit at once always let the run return" {
    use_daemons 2
    for _ in {1..5}; do
        bugle run --host local0:64,local1:64 true
    done
}

@test "concurrent runs share a TMPDIR" {
    seq 60 | xargs -P 20 -n 1 bugle run -n 1 echo | sort -n | cmp - <(seq 60)
    no_run_directory_is_left
}

@test "a long, relative or oddly named TMPDIR works, and is left empty" {
    for name in "$PWD/$(printf '%0150d/%0150d' 0 0)" relative "a b'\$c"; do
        mkdir -p "$name"
        [[ $(TMPDIR=$name placement --daemons 2 -n 2 --map-by node) == "local0 local1" ]]
        rmdir "$name"
    done
}

@test "a TMPDIR that cannot be used gives one clear error" {
    touch file
    mkdir $'two\nlines'
    for name in missing file /proc $'two\nlines'; do
        TMPDIR=$name run -1 bugle run --daemons 2 true
        [[ ${#lines[@]} == 1 && $output == "bugle: local"*"(set TMPDIR)" ]]
    done
}

@test "a missing ssh is named with the host" {
    run -1 env PATH="$PWD" "$BUILD_DIR/bugle" run --host far true
    [[ $output == "bugle: far: "*"cannot run ssh: No such file or directory" ]]
}

refused() {
    run -2 bugle "${@:2}"
    [[ ${#lines[@]} == 1 && $output == "bugle: "*"$1"* ]]
}

@test "a wrong command line gives 2, and says what is wrong" {
    refused '"walk" is not a command' walk
    refused "which program" run -n 2
    refused "-n needs a value" run -n
    refused "-n must be a whole number" run -n 0 true
    refused "--frob is not an option" run --frob true
    refused "slot or node" run --map-by core true
    refused "--radix must be" run --radix 0 true
    refused "only one of" run --host a --daemons 2 true
    refused "leave out --instance" run --instance a --daemons 2 true
    refused "not a host name" run --host -oops true
    refused "absent" start --hostfile absent
    refused "cannot name an instance" start --instance a/b
    refused '"now" is not an option' stop now
    refused "slot count" hosts --host a:0
}

@test "each command's help lists its flags" {
    for command in run start stop status hosts; do
        [[ $(bugle --help) == *"  $command "* ]]
        [[ $(bugle $command --help) == "Usage: bugle $command "*"--instance NAME"*"Example:"* ]]
    done
}

@test "hosts prints the list as understood, and starts nothing" {
    printf '# ours\nW.1.test slots=4\nw.2.test\nn[08-09]:2\nw.1.test:1\n' >hosts
    TMPDIR=missing run -0 bugle hosts --hostfile hosts
    [[ $output == $'w.1.test 5\nw.2.test auto\nn08 2\nn09 2' ]]
    [[ $(bugle hosts --host b,a:2) == $'b auto\na 2' ]]
}
