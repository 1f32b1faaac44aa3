# shellcheck shell=bash
# What the tests of the commands have, beyond helpers.bash.

load helpers

# Starts that many daemons, among which --host then chooses.
use_daemons() {
    BUGLE_INSTANCE=$(bugle start --daemons "$1" --radix 2 3>&-)
    export BUGLE_INSTANCE
}
