#!/usr/bin/env bats
# What "make install" gives, and what configure says when it cannot.

load helpers

# Not as part of the make that may be running this.
own_make() {
    env -u MAKEFLAGS -u MAKELEVEL make --silent -C "$BUILD_DIR" "$@"
}

configured() {
    own_make --eval "show: ; @echo \$($1)" show
}

setup_file() {
    export STAGE=$BATS_FILE_TMPDIR/stage
    own_make install DESTDIR="$STAGE"
    BIN=$STAGE$(configured bindir)
    LIB=$STAGE$(configured libdir)
    export BIN LIB
}

# With the system's PATH, and nothing that tells Bugle where it is.
plainly() {
    env -u BUGLE_BINDIR -u BUILD_DIR -u LD_LIBRARY_PATH PATH=/usr/bin:/bin "$@"
}

@test "the installed programs run a job from wherever they are" {
    # shellcheck disable=SC2016 # for the rank
    run -0 plainly "$BIN/bugle" run --daemons 2 -n 1 sh -c 'readlink /proc/$PPID/exe'
    [[ $output == "$(realpath "$BIN")/bugle-shepherd" ]]
}

@test "buglerun is bugle run" {
    run -0 plainly "$BIN/buglerun" -n 2 --tag-output printenv BUGLE_SIZE
    [[ $(sort <<<"$output" | xargs) == "[0] 2 [1] 2" ]]
}

@test "a program builds with pkg-config and runs" {
    flags=$(PKG_CONFIG_LIBDIR=$LIB/pkgconfig PKG_CONFIG_SYSROOT_DIR=$STAGE \
        pkg-config --cflags --libs bugle)
    [[ $flags == *"-rpath,"*"$(configured libdir)"* ]]
    # shellcheck disable=SC2046,SC2086 # lists of words
    $(configured CC) $(configured CFLAGS) -o ring "$TOP_DIR/contrib/examples/ring.c" \
        -Wl,-rpath,"$LIB" $flags
    run -0 plainly "$BIN/bugle" run -n 3 ./ring
    [[ ${lines[0]} == *" 0 > 1 > 2 > 0" ]]
}

@test "libbugle exports only its own names, and all that its headers declare" {
    nm --dynamic --defined-only "$LIB/libbugle.so" | awk -F '[ @]' '$2 != "A" { print $3 }' |
        sort >exported
    run -1 grep -v '^bugle_' exported
    grep -hoP '^(?!typedef|static)\w[^(]*\b\Kbugle_\w+(?=\()' "$STAGE$(configured includedir)"/bugle/* |
        sort >declared
    grep -qx bugle_open declared
    [[ -z $(comm -23 declared exported) ]]
}

@test "libbugle loads none of the programs' libraries" {
    ldd "$LIB/libbugle.so" >loaded
    grep -q 'libc\.so' loaded
    run -1 grep -E 'libssl|libcrypto|libevent|libjansson' loaded
}

@test "configure names the package of each missing library" {
    ln -s "$TOP_DIR"/{configure,build-aux,include} .
    run -1 env -u PKG_CONFIG_PATH PKG_CONFIG_LIBDIR="$PWD/none" ./configure --quiet
    [[ $output == *libevent-dev*libjansson-dev*libssl-dev* ]]
}
