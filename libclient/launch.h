/* Launching a job, and what its owner and its shepherds say to each other.
 *
 * The root places the job and has each of its daemons start a shepherd. The owner then broadcasts
 * the program to the shepherds, so no daemon ever holds or parses it. The job ends with its owner.
 */
#ifndef LIBCLIENT_LAUNCH_H
#define LIBCLIENT_LAUNCH_H

#include <bugle/bugle.h>
#include <limits.h>

#include "rml/control.h"
#include "util/hostlist.h"

enum launch_tag {
    /* To shepherds. */
    TAG_PROGRAM = 1,
    TAG_INPUT, /* for rank 0; an empty one is the end */

    /* To the owner. */
    TAG_OUTPUT,
    TAG_ERRORS,
    TAG_INPUT_WANTED /* send one more TAG_INPUT */
};

enum {
    PROGRAM_TAG_OUTPUT = 1,
    PROGRAM_REPORT_FAILURES = 2,
    PROGRAM_SPAWNED = 4, /* its ranks have a parent, and no input */
    PROGRAM_QUIET = 8    /* their output is dropped */
};

struct program {
    const char *const *arguments, *const *environment;
    const char *directory;
    const char *owner_host; /* on which the environment is right as it is */
    uint32_t flags, umask;
    uint64_t descriptor_limit;
};

struct surroundings {
    char directory[PATH_MAX], host[HOST_NAME_MAX + 1];
};

/* Gives the program this process's environment, directory and limits. It borrows `surroundings`. */
int program_inherit(struct program *program, struct surroundings *surroundings);

void write_program(struct writer *writer, const struct program *program);
/* The program borrows the reader's bytes. Free its two arrays with program_clear. */
void read_program(struct reader *reader, struct program *program);
void program_clear(struct program *program);

struct job_spec {
    const char *name;             /* or NULL */
    uint32_t size;                /* or 0 for one rank a slot */
    uint32_t flags;               /* JOB_* */
    const struct hostlist *hosts; /* empty for all of the instance's */
    struct program program;
};

int launch_job(bugle_t *b, const struct job_spec *spec, uint32_t *job);

/* `target` may be {job, BUGLE_ALL_RANKS}, and then `signal` may be SIGNAL_END. */
int launch_signal(bugle_t *b, bugle_name_t target, int signal);

enum { OUTCOME_TEXT_BYTES = 1024 };

/* A job's first failure. */
struct outcome {
    int wait_status; /* 0 if there was none */
    char text[OUTCOME_TEXT_BYTES];
    bool is_own; /* the caller launched the job */
};

/* Waits until the job's processes are gone. */
int launch_wait(bugle_t *b, uint32_t job, int timeout_ms, struct outcome *outcome);

#endif
