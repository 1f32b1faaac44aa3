/* Starting and ending processes. */
#ifndef UTIL_PROCESS_H
#define UTIL_PROCESS_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

enum { TO_NOTHING = -1 };

/* The shell's exit statuses for a program that never ran. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

struct process_spec {
    const char *const *arguments;   /* the first is looked for on PATH */
    const char *const *environment; /* NULL for the caller's */
    int input, output, errors;      /* descriptors, or TO_NOTHING for /dev/null */
    bool own_session;
    int blocked_signal; /* or 0 */
};

/* The child has default signal handling, and none of the caller's other descriptors. */
int process_start(const struct process_spec *spec, pid_t *pid);

/* Like fork, but the child is killed when this process dies. */
pid_t process_fork_tied(void);

/* The path of a program that is installed beside the running one. */
int process_sibling(const char *name, char path[PATH_MAX]);

/* Lets a child go on, if it is stopped. */
void process_continue(pid_t child);

/* Kills each child that `spare` does not want kept, and returns how many there were. In a subreaper
 * the children include every orphaned descendant. `spare` may be NULL. */
int process_kill_children(bool (*spare)(pid_t pid, void *arg), void *arg);

/* Lifts the soft limit on descriptors to the hard one. */
void process_allow_descriptors(void);

/* As a shell reports it: the exit code, or 128 plus the signal. */
int process_exit_status(int wait_status);

#endif
