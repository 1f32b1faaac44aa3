#!/usr/bin/env bats
# Daemons on other hosts, which contrib/cluster makes. All processes inside it are the test's.
# shellcheck disable=SC2016 # the inner shells expand their own variables

load launch

setup() {
    common_setup
    local why
    why=$("$TOP_DIR/contrib/cluster" -n 1 true 2>&1) || skip "${why##*$'\n'}"
    export WAIT_LIMIT_S
}

no_daemon_lives() {
    ! pgrep -r D,R,S,T '^bugle' >/dev/null
}

# Runs a script on n0, and then requires that Bugle has left nothing on any host.
in_cluster() {
    "$TOP_DIR/contrib/cluster" "${@:1:$#-1}" bash -c "$(declare -f wait_until no_daemon_lives)"'
        [[ ! -d bin ]] || PATH=$PWD/bin:$PATH
        bash -ec "$1"
        status=$?
        wait_until no_daemon_lives && ! compgen -G "$TMPDIR/../*/bugle.*" || exit 99
        exit $status' bash "${*: -1}" 3>&-
}

# Puts an ssh first on PATH that runs these lines, with `host` and `command` set, before it logs in.
before_login() {
    mkdir -p bin
    printf '#!/bin/bash\nhost=${*: -2:1} command=${*: -1}\n%s\n%s\n' "$1" \
        'PATH=${PATH#*:} exec ssh "$host" "$command"' >bin/ssh
    chmod +x bin/ssh
}

runs_on_a_tree() {
    run -0 in_cluster -n 5 "$@" 'bugle start --host "n[1-4]:1" --radix 2 -- sh -c "
        bugle status --json >status && bugle run hostname | sort | xargs &&
        bugle run $BUILD_DIR/contrib/examples/ring"'
    [[ ${lines[0]} == "n1 n2 n3 n4" && ${lines[1]} == *" 0 > 1 > 2 > 3 > 0" ]]
    [[ $(jq -c '[.daemons[] | [.host, .parent, .slots]]' status) == \
        '[["n0",null,0],["n1",0,1],["n2",0,1],["n3",1,1],["n4",1,1]]' ]]
}

@test "a job runs on a tree of hosts, where the first has slots only if listed" {
    runs_on_a_tree
    jq -e '.daemons[3].listen | any(startswith("10.77.0.4:"))' status
}

@test "a job runs on hosts that have only IPv6" {
    runs_on_a_tree --ipv6-only
    jq -e '.daemons[3].listen[0] | startswith("[fd77::4]:")' status
}

@test "the launching host is daemon 0 wherever it is listed, and ranks follow the list" {
    run -0 in_cluster 'bugle run --host n2:1,n0:1,10.77.0.2:1 --tag-output hostname | sort | xargs'
    [[ $output == "[0] n2 [1] n0 [2] n1" ]]
}

@test "a job runs when each host's name is its loopback, and no other resolves" {
    printf '127.0.1.1 n0 n1 n2\n' >hosts
    run -0 in_cluster 'for host in n0 n1 n2; do ssh $host mount --bind "$PWD/hosts" /etc/hosts; done
        bugle run --host n1:1,n2:1 --radix 1 hostname | sort | xargs'
    [[ $output == "n1 n2" ]]
}

@test "remote ranks get the launcher's bytes from an odd prefix, and their own host's TMPDIR" {
    export ODD=$'a b\'"$HOME`x`\\\n*'
    mkdir "$ODD"
    cp "$BUILD_DIR"/{bugle,bugled,bugle-shepherd} "$ODD"
    run -0 in_cluster 'cd "$ODD"
        ./bugle run --host n1:1 sh -c "printf %s \"\$1\$ODD\$(pwd -P)\$TMPDIR\"" sh "$ODD"'
    [[ $output == "$ODD$ODD$(pwd -P)/$ODD/run/cluster/tmp/n1" ]]
}

@test "a login's banner is ignored" {
    before_login 'echo Welcome; echo "to $host" >&2; head -c 50000 /dev/zero | tr "\0" =; printf "$ "'
    run -0 in_cluster 'bugle run --host n1:1 hostname'
    [[ $output == n1 ]]
}

@test "an unknown host is named with ssh's complaint, and the other daemons end" {
    before_login '[[ $host != nowhere ]] || until compgen -G "$TMPDIR/../n2/*"; do sleep 0.02; done'
    run -1 in_cluster 'bugle run --host n1,n2,nowhere,n3 --radix 1 true'
    [[ $output == "bugle: nowhere: "*"Could not resolve hostname nowhere"* && ${#lines[@]} == 1 ]]
}

@test "a host without bugled is named with the path" {
    mkdir prefix
    cp "$BUILD_DIR"/{bugle,bugled,bugle-shepherd} prefix
    run -1 in_cluster 'ssh n2 mount -t tmpfs empty "$PWD/prefix"; prefix/bugle run --host n1,n2 true'
    [[ $output == "bugle: n2: $(pwd -P)/prefix/bugled did not start: "*"not found"* ]]
}

@test "a host with another protocol version is named with both versions" {
    before_login '[[ $host != n2 ]] || command="echo bugled-protocol 99 listening; cat >/dev/null"'
    run -1 in_cluster 'bugle run --host n1,n2 true'
    [[ $output == "bugle: n2: its bugled speaks protocol 99, and this one protocol "[0-9] ]]
}

@test "a login that never ends is named when the time is up, however much it says" {
    before_login 'exec yes "still here"'
    run -1 in_cluster 'bugle run --host n1 --start-timeout 2 true'
    [[ $output == "bugle: n1: its daemon has not started"*"still here"*"--start-timeout, 2 s)" ]]
}

@test "a directory that a host lacks is named" {
    run -1 in_cluster 'mkdir /dev/shm/own; cd /dev/shm/own; bugle run --host n1:1 true'
    [[ $output == "bugle: n1: rank 0 cannot enter /dev/shm/own: No such file or directory"* ]]
}

@test "the key travels on ssh's input, and is in no command line, variable or file" {
    before_login 'echo "$@" >words; exec < <(tee input)'
    run -0 in_cluster 'bugle run --host n1:1 sh -c "
        cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ >seen 2>/dev/null
        find $TMPDIR/.. -type f -exec cat {} + >>seen"'
    key=$(head -n 1 input)
    [[ $key =~ ^[0-9a-f]{64}$ ]]
    grep -aq -e --daemon=1 seen
    run -1 grep -aF "$key" words seen
}

@test "a background instance outlives its logins, and stop clears every host" {
    run -0 in_cluster 'bugle start --host n1:1,n2:1,n3:1 --radix 2 >/dev/null
        bugle run hostname | sort | xargs
        ssh n3 "$BUILD_DIR/bugle" run --host n2 -n 1 hostname
        bugle stop
        ! compgen -G "$TMPDIR/../*/bugle.*"'
    [[ $output == $'n1 n2 n3\nn2' ]]
}
