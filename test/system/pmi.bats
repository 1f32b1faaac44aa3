#!/usr/bin/env bats
# Wire-up through PMI: Debian's MPICH, Slurm's libpmi2, and the protocol by hand.
# shellcheck disable=SC2016 # the ranks expand their own variables

load launch

setup_file() {
    mpicc.mpich -o "$BATS_FILE_TMPDIR/mpi" "$TOP_DIR/test/system/pmi/mpi.c" 2>/dev/null || true
    cc -o "$BATS_FILE_TMPDIR/pmi2" "$TOP_DIR/test/system/pmi/pmi2.c" -lpmi2 2>/dev/null || true
}

# An MPI dials every interface that it sees, so it runs on a test host. Its daemons share that host,
# because over TCP Debian's MPICH often hangs in MPI_Finalize, under its own launcher too.
run_mpich() {
    local why
    command -v mpicc.mpich >/dev/null || skip "MPICH is missing (libmpich-dev)"
    why=$("$TOP_DIR/contrib/cluster" -n 1 true 2>&1) || skip "${why##*$'\n'}"
    run --separate-stderr "$TOP_DIR/contrib/cluster" -n 1 bugle run "${@:1:$#-1}" \
        "$BATS_FILE_TMPDIR/mpi" "${*: -1}" 3>&-
}

needs_libpmi2() {
    [[ -e /usr/include/slurm/pmi2.h ]] || skip "Slurm's libpmi2 is missing (libpmi2-0-dev)"
}

# Runs a script in each rank, where `ask REQUEST` leaves the answer in REPLY. Takes run's flags.
by_hand() {
    bugle run "${@:1:$#-1}" bash -c 'ask() { echo "$1" >&"$PMI_FD" && read -r -u "$PMI_FD"; }
        ask "cmd=init pmi_version=1 pmi_subversion=1"; '"${*: -1}"
}

@test "an MPICH program forms one world on one host" {
    run_mpich -n 4 sum
    [[ $status == 0 && $output == "size 4 sum 6" ]]
}

@test "an MPICH program forms one world across daemons, and knows who shares its own" {
    run_mpich --daemons 3 -n 5 --map-by node sum
    [[ $status == 0 && $output == "size 5 sum 10" ]]
}

@test "MPICH publishes, looks up and withdraws a name" {
    run_mpich --daemons 2 -n 2 --map-by node names
    [[ $status == 0 && $output == "found and withdrawn" ]]
}

@test "MPI_Abort ends the job with its code, even under --keep-going" {
    run_mpich -n 2 --keep-going abort
    # shellcheck disable=SC2154 # set by run
    [[ $status == 42 && $stderr == *"rank 1 aborted the job with code 42"* ]]
}

@test "a client of libpmi2 puts, fences, gets, and shares attributes and names" {
    needs_libpmi2
    run -0 bugle run --daemons 5 --radix 2 -n 10 --map-by node "$BATS_FILE_TMPDIR/pmi2"
    [[ $output == "10 (vector,(0,5,1),(0,5,1))" ]]
}

@test "a wait for a node attribute ends when no rank is left to put it" {
    needs_libpmi2
    run -0 bugle run -n 2 "$BATS_FILE_TMPDIR/pmi2" wait
    [[ $output == "not found" ]]
}

@test "an abort through libpmi2 ends the job with its message" {
    needs_libpmi2
    run -1 bugle run --daemons 2 -n 4 --map-by node "$BATS_FILE_TMPDIR/pmi2" "out of tea"
    [[ $output == *"bugle: local1: rank 1 aborted the job: out of tea"* ]]
}

@test "a rank that exits while others wait in a barrier is named, on their host or another" {
    for map_by in slot node; do
        run -1 by_hand --daemons 2 -n 2 --map-by $map_by '((PMI_RANK == 1)) || ask cmd=barrier_in'
        [[ $output == *"rank 0 cannot pass a PMI barrier"*"rank 1 ended without entering it" ]]
    done
}

@test "values keep their spaces, and arrive on other hosts with the barrier" {
    run -0 by_hand --daemons 3 -n 3 --map-by node 'ask "cmd=put key=k$PMI_RANK value=a  b=$PMI_RANK"
        ask cmd=barrier_in; ask "cmd=get key=k2"; ((PMI_RANK)) || echo "$REPLY"'
    [[ $output == "cmd=get_result rc=0 value=a  b=2" ]]
}

@test "the process mapping numbers the job's own hosts" {
    use_daemons 4
    run -0 by_hand --host local3:2,local1:1 'ask "cmd=get key=PMI_process_mapping"
        ((PMI_RANK)) || echo "$REPLY"'
    [[ $output == *"value=(vector,(1,1,2),(0,1,1))" ]]
}

@test "a missing key, a long value, a spawn and an unknown command are refused at once" {
    run -0 by_hand -n 1 'ask "cmd=get key=none"; echo "$REPLY"
        ask "cmd=put key=k value=$(printf %02000d 0)"; echo "$REPLY"
        ask "$(printf "mcmd=spawn\ntotspawns=1\nspawnssofar=1\nendcmd")"; echo "$REPLY"
        ask cmd=dance; echo "$REPLY"'
    [[ ${lines[0]} == "cmd=get_result rc=-1 msg=key_not_found" ]]
    [[ ${lines[1]} == "cmd=put_result rc=-1 msg=bad_length"* ]]
    [[ ${lines[2]} == "cmd=spawn_result rc=-1 msg=not_supported" ]]
    [[ ${lines[3]} == "cmd=dance_result rc=-1 msg=not_supported" ]]
}

@test "junk on PMI_FD ends the job, and names the rank" {
    run -1 by_hand -n 1 'ask "hello there"'
    [[ $output == *"rank 0 wrote something that is not PMI"* ]]
}
