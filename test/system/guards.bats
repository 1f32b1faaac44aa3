#!/usr/bin/env bats
# Who gets into a daemon. docs/security.md states what these prove.
# shellcheck disable=SC2016 # the inner shells expand their own variables

load faults

NOBODY=65534

needs_root() {
    setpriv --reuid $NOBODY true 2>/dev/null && ((EUID == 0)) && return
    skip "it takes root to be two users"
}

needs_openssl() {
    command -v openssl >/dev/null || skip "the openssl command is missing"
}

key_is_refused() {
    run ! bugle run --daemons 2 --key-file "$1" touch ran
    [[ $output == *"$1"*"$2"* && ! -e ran ]]
}

# The root's warnings go to the file `log`.
start_logged_daemons() {
    export BUGLE_INSTANCE=logged
    bugle start --instance logged --radix 2 --daemons "$@" -- \
        sh -c 'touch started; exec sleep 1000' 2>log 3>&- &
    wait_until test -e started
}

@test "another user cannot reach the socket, and is refused by the daemon if the modes let it" {
    needs_root
    start_daemons 1
    cd "$(run_directories)"
    run -0 "$PROGRAMS/misfit" other-user socket $NOBODY
    [[ $output == "connect: Permission denied" ]]
    chmod 777 . socket
    run -0 "$PROGRAMS/misfit" other-user socket $NOBODY
    chmod 700 .
    [[ $output == "users $NOBODY and 0 cannot share a daemon" ]]
    bugle status
}

@test "a run directory that others can enter is refused with its mode" {
    start_daemons 1
    directory=$(run_directories)
    chmod 750 "$directory"
    run -2 bugle status
    chmod 700 "$directory"
    [[ $output == *"$directory has owner $EUID and mode 750"* ]]
}

@test "a run directory of another user's is refused with its owner" {
    needs_root
    start_daemons 1
    directory=$(run_directories)
    chown $NOBODY "$directory"
    run -2 bugle status
    chown 0 "$directory"
    [[ $output == *"$directory has owner $NOBODY"* ]]
}

@test "a symbolic link in place of a run directory is not followed, by clients or by a start" {
    start_daemons 1
    link=$TMPDIR/bugle.$EUID.linked.0
    ln -s "$(run_directories)" "$link"
    run -2 bugle status --instance linked
    said=$output
    run -1 bugle start --instance linked
    rm "$link"
    [[ $said == *"$link"* && $output == *"$link"* && $output != *"already running"* ]]
    bugle status
}

@test "keygen makes a private file with a new key, and overwrites nothing" {
    (umask 0 && bugle keygen key && bugle keygen other)
    [[ $(stat -c %a key) == 600 && $(<key) =~ ^[0-9a-f]{64}$ && $(<key) != "$(<other)" ]]
    run -1 bugle keygen key
    ln -s absent link
    run -1 bugle keygen link
    [[ ! -e absent ]]
    bugle run --daemons 2 --key-file key true
}

@test "a key file that is shared, linked, not a file or not a key is refused" {
    bugle keygen key
    install -m 640 key shared
    key_is_refused shared "mode 640"
    ln -s key link
    key_is_refused link "symbolic link"
    mkfifo -m 600 pipe
    key_is_refused pipe "not a plain file"
    key_is_refused absent "No such file"
    for text in '' "$(head -c 63 key)" "$(<key)0" "$(head -c 63 key)g"; do
        install -m 600 <(echo "$text") odd
        key_is_refused odd "64 hex digits"
    done
}

@test "a key file of another user's is refused" {
    needs_root
    bugle keygen key
    chown $NOBODY key
    key_is_refused key "belongs to user $NOBODY"
}

is_answered_or_has_ended() {
    has_reached answer 20 || has_ended "$1"
}

# Prints how many bytes the root sends to a TLS client with these flags. A hello has 20.
bytes_for_client() {
    openssl s_client -connect "$(field_of 0 'listen[0]')" -quiet "$@" </dev/null 2>/dev/null \
        >answer 3>&- &
    wait_until is_answered_or_has_ended $!
    kill $! 2>/dev/null || true
    count_of answer
}

@test "a TLS client gets nothing without the key, and leaves no line in the log" {
    needs_openssl
    bugle keygen key && bugle keygen wrong
    start_logged_daemons 2 --key-file key
    [[ $(bytes_for_client) == 0 ]]
    [[ $(bytes_for_client -psk_identity bugle -psk "$(<wrong)") == 0 ]]
    [[ $(bytes_for_client -psk_identity bugle -psk "$(<key)" -tls1_2) == 0 ]]
    [[ $(bytes_for_client -psk_identity bugle -psk "$(<key)") == 20 ]]
    bugle status
    [[ ! -s log ]]
}

# Starts daemon 1 below an `openssl s_server` with these flags, which greets it as a root would.
join_server() {
    rm -f server
    { printf '\1\20\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0' && exec sleep 1000; } 3>&- |
        openssl s_server -accept 127.0.0.1:0 "$@" >server 2>&1 3>&- &
    wait_until grep -q ^ACCEPT server
    run -1 bugled --instance lone --daemon 1 --host secret-name --listen loopback \
        --start-timeout 2 <<<"$(<key)"$'\n'"0 $(awk '/^ACCEPT/ { print $2 }' server)"
}

@test "a daemon tells nothing to a parent that has a certificate but not the key" {
    needs_openssl
    bugle keygen key
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
        -keyout server.pem -out server.pem 2>/dev/null
    SSL_CERT_FILE=server.pem join_server -cert server.pem
    [[ $output == *"failed cannot reach the instance: daemon 0 at "*"Protocol error" ]]
    run -1 grep -a secret-name server
    join_server -nocert -psk_identity bugle -psk "$(<key)"
    grep -aq secret-name server
}

@test "connections that close, send junk or idle harm no job, keep no daemon out, and are not logged" {
    start_logged_daemons 2
    start_traffic local0:1,local1:1
    for daemon in 0 1; do
        listen=$(field_of $daemon 'listen[0]')
        "$PROGRAMS/misfit" monitor "${listen##*:}" 3>&- &
    done
    wait_until has_reached idling 2
    bugle grow --daemons 2
    daemon_has 3 parent 1
    end_traffic
    bugle status
    [[ ! -s log ]]
}

@test "a name is refused to a wrong token, another rank's token and a second claimant" {
    export MISFIT=$PROGRAMS/misfit
    run -0 bugle run -n 2 sh -c 'if [ $BUGLE_RANK = 0 ]; then
            BUGLE_TOKEN=00000000000000000000000000000000 "$MISFIT" try-open
            BUGLE_RANK=1 "$MISFIT" try-open
            "$MISFIT" hold-name "\"\$MISFIT\" try-open"
            "$MISFIT" try-open
        fi'
    [[ ${lines[0]} == *"rank 0 of job "*" has another token than BUGLE_TOKEN" ]]
    [[ ${lines[1]} == *"rank 1 of job "*" has another token than BUGLE_TOKEN" ]]
    [[ ${lines[2]} == *"rank 0 of job "*" is already open in another process" ]]
    [[ ${lines[3]} == opened ]]
}

@test "a client cannot give a daemon's orders" {
    start_daemons 3
    start_traffic local1:1,local2:1
    "$PROGRAMS/misfit" pose-as-daemon 3
    end_traffic
    run -0 bugle status
    [[ ${lines[0]} == "3 of 3 daemons are up" ]]
}

@test "a client that scribbles on its rings is cut off, and harms no one" {
    start_logged_daemons 2
    start_traffic local0:1,local1:1
    for directory in $(run_directories); do
        "$PROGRAMS/misfit" scribble "$directory"
    done
    end_traffic
    bugle status
    grep -q "has corrupted its ring" log
}
