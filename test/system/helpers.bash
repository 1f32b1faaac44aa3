# shellcheck shell=bash
# What every system test has, after `load helpers`: the build's programs on PATH, no inherited
# Bugle or launcher variables, a TMPDIR and a current directory of its own, and a time limit.
# A file with a setup or teardown of its own calls common_setup or common_teardown from it.
# Start background commands with `3>&-`, or bats waits for them.

bats_require_minimum_version 1.5.0

TOP_DIR=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
BUILD_DIR=$(realpath -m "${BUILD_DIR:-$TOP_DIR/build}")
TIME_LIMIT_S=${TIME_LIMIT_S:-120}
WAIT_LIMIT_S=${WAIT_LIMIT_S:-30}

# Repeats a command until it succeeds, and fails after WAIT_LIMIT_S.
wait_until() {
    local deadline=$((SECONDS + WAIT_LIMIT_S))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "still false after $WAIT_LIMIT_S s: $*" >&2
            return 1
        fi
        sleep 0.02
    done
}

# A zombie has ended, however slow its parent is to reap it.
has_ended() {
    local stat
    ! read -r stat 2>/dev/null <"/proc/$1/stat" || [[ ${stat##*) } == Z* ]]
}

# The ids of the living processes that this test started, detached ones too. They are known by a
# variable that they inherit, whose value no other test has.
test_processes() {
    (
        mark=STARTED_BY_TEST=$TEST_DIR
        unset STARTED_BY_TEST
        grep -lsxzF "$mark" /proc/[0-9]*/environ | cut -d / -f 3
    )
}

no_process_is_left() {
    [[ -z $(test_processes) ]]
}

run_directories() {
    compgen -G "$TEST_DIR/tmp/bugle.*" || true
}

no_run_directory_is_left() {
    [[ -z $(run_directories) ]]
}

signal_test_processes() {
    local pid
    for pid in $(test_processes); do
        kill "-$1" "$pid" 2>/dev/null || true
    done
}

describe_test_processes() {
    test_processes | xargs --no-run-if-empty ps -o pid,ppid,stat,args -p || true
}

# It waits on a pipe, so that teardown can end it at once and no `sleep` outlives the test.
watch_the_time() {
    read -r -t "$TIME_LIMIT_S" -u "$WATCHDOG" && return
    { echo "the test ran past its limit of $TIME_LIMIT_S s" && describe_test_processes; } \
        >"$TEST_DIR/expired"
    signal_test_processes KILL
    # That ends most tests, and a signal during their teardown would lose their report.
    read -r -t 5 -u "$WATCHDOG" || kill -TERM $$
}

common_setup() {
    unset "${!BUGLE_@}" "${!PMI_@}" "${!PMIX_@}" "${!OMPI_@}" "${!SLURM_@}" "${!OMP_@}" PKG_CONFIG_PATH
    TEST_DIR=$(mktemp -d "${BATS_TMPDIR:-/tmp}/bugle-test.XXXXXX")
    mkdir "$TEST_DIR/tmp" "$TEST_DIR/work"
    cd "$TEST_DIR/work" || return
    mkfifo "$TEST_DIR/watchdog"
    exec {WATCHDOG}<>"$TEST_DIR/watchdog"
    (
        trap - DEBUG ERR
        watch_the_time </dev/null &>/dev/null 3>&- 4>&- &
    )
    # A host name that goes astray must not reach the real ssh. contrib/cluster puts its own first.
    mkdir "$TEST_DIR/bin"
    printf '#!/bin/sh\necho this test has no ssh\nexit 255\n' >"$TEST_DIR/bin/ssh"
    chmod +x "$TEST_DIR/bin/ssh"
    export PATH=$BUILD_DIR:$TEST_DIR/bin:$PATH BUGLE_BINDIR=$BUILD_DIR TMPDIR=$TEST_DIR/tmp
    export STARTED_BY_TEST=$TEST_DIR
}

# Ends what is still running, and fails if that needs SIGKILL or leaves a run directory.
common_teardown() {
    local status=0
    echo >&"$WATCHDOG"
    if ! no_process_is_left; then
        signal_test_processes CONT
        signal_test_processes TERM
        wait_until no_process_is_left || { describe_test_processes && status=1; }
        signal_test_processes KILL
    fi
    if [[ -e $TEST_DIR/expired ]]; then
        cat "$TEST_DIR/expired"
        status=1
    elif ! no_run_directory_is_left; then
        echo "left behind: $(run_directories)"
        status=1
    fi
    cd / && rm -rf "$TEST_DIR"
    return $status
}

setup() {
    common_setup
}

teardown() {
    common_teardown
}
