# shellcheck shell=bash
# What the tests of the commands have, beyond helpers.bash.

load helpers

# A host name that goes astray must not reach the real ssh. contrib/cluster puts its own first.
launch_setup() {
    common_setup
    mkdir "$TEST_DIR/bin"
    printf '#!/bin/sh\necho this test has no ssh\nexit 255\n' >"$TEST_DIR/bin/ssh"
    chmod +x "$TEST_DIR/bin/ssh"
    PATH=$TEST_DIR/bin:$PATH
}

setup() {
    launch_setup
}

# Starts that many daemons, among which --host then chooses.
use_daemons() {
    BUGLE_INSTANCE=$(bugle start --daemons "$1" --radix 2 3>&-)
    export BUGLE_INSTANCE
}
