#include "oob/rundir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "oob/port.h"
#include "util/error.h"

#define SOCKET_FILE "socket"
#define BACKGROUND_FILE "background"

enum { CREATE_TRIES = 8 };

struct found {
    char instance[INSTANCE_NAME_MAX_BYTES + 1];
    unsigned long daemon;
    bool unsafe; /* for the reason in bugle_last_error */
    char path[PATH_MAX];
};

int instance_check_name(const char *instance)
{
    size_t length = strlen(instance);
    if (length < 1 || length > INSTANCE_NAME_MAX_BYTES ||
        strspn(instance, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.") !=
            length)
        return fail(BUGLE_EINVAL,
                    "\"%.80s\" cannot name an instance: use up to %d letters, digits, '_', '-' "
                    "and '.'",
                    instance, INSTANCE_NAME_MAX_BYTES);
    return 0;
}

void instance_invent_name(char instance[INSTANCE_NAME_MAX_BYTES + 1])
{
    snprintf(instance, INSTANCE_NAME_MAX_BYTES + 1, "%08x", arc4random());
}

static int find_base(char base[PATH_MAX])
{
    const char *wanted = getenv("TMPDIR");
    wanted = wanted && *wanted ? wanted : "/tmp";
    if (!realpath(wanted, base))
        return fail(BUGLE_ESYSTEM, "cannot use the temporary directory %s: %m (set TMPDIR)",
                    wanted);
    return 0;
}

/* Returns the descriptor of a directory that is the user's alone, or fails. */
static int open_private(const char *path)
{
    int directory = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (directory < 0)
        return fail(errno == ENOENT ? BUGLE_ENODAEMON : BUGLE_EREFUSED,
                    "cannot open the run directory %s: %m", path);
    if (fstat(directory, &status) == 0 && status.st_uid == geteuid() &&
        !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return directory;
    close(directory);
    return fail(BUGLE_EREFUSED, "%s has owner %u and mode %03o, but must have %u and 700", path,
                status.st_uid, status.st_mode & ACCESSPERMS, geteuid());
}

static bool is_still_there(int directory, const char *path)
{
    struct stat held, named;
    return fstat(directory, &held) == 0 && lstat(path, &named) == 0 && held.st_ino == named.st_ino;
}

static void remove_directory(int directory, const char *path)
{
    unlinkat(directory, SOCKET_FILE, 0);
    unlinkat(directory, BACKGROUND_FILE, 0);
    if (is_still_there(directory, path))
        rmdir(path);
}

/* Returns the directory's descriptor if its daemon lives. Otherwise removes it and returns
 * BUGLE_ENODAEMON, or fails as open_private does. */
static int open_if_alive(const char *path)
{
    int directory = open_private(path);
    if (directory < 0 || flock(directory, LOCK_SH | LOCK_NB) < 0)
        return directory;
    remove_directory(directory, path);
    close(directory);
    return BUGLE_ENODAEMON;
}

static bool parse_name(const char *name, struct found *found)
{
    char prefix[32];
    size_t length = (size_t)snprintf(prefix, sizeof prefix, "bugle.%u.", geteuid());
    const char *dot = strrchr(name, '.');
    if (strncmp(name, prefix, length) != 0 || dot < name + length)
        return false;
    char *end;
    found->daemon = strtoul(dot + 1, &end, 10);
    snprintf(found->instance, sizeof found->instance, "%.*s", (int)(dot - name - (long)length),
             name + length);
    return end > dot + 1 && !*end;
}

typedef void found_visitor(const struct found *found, bool background, void *arg);

/* Sweeps as it goes. */
static int visit_daemons(found_visitor *visit, void *arg)
{
    char base[PATH_MAX];
    int error = find_base(base);
    DIR *listing = error ? NULL : opendir(base);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        struct found found;
        if (!parse_name(entry->d_name, &found) ||
            snprintf(found.path, PATH_MAX, "%s/%s", base, entry->d_name) >= PATH_MAX)
            continue;
        int directory = open_if_alive(found.path);
        found.unsafe = directory == BUGLE_EREFUSED;
        if (visit && found.unsafe)
            visit(&found, false, arg);
        if (directory < 0)
            continue;
        if (visit && faccessat(directory, SOCKET_FILE, F_OK, 0) == 0)
            visit(&found, faccessat(directory, BACKGROUND_FILE, F_OK, 0) == 0, arg);
        close(directory);
    }
    if (listing)
        closedir(listing);
    return error;
}

void rundir_sweep(const char *path)
{
    int directory = path ? open_if_alive(path) : -1;
    if (directory >= 0)
        close(directory);
    if (!path)
        visit_daemons(NULL, NULL);
}

static int refuse_taken(const char *path, const char *instance)
{
    int directory = open_private(path);
    if (directory < 0)
        return directory;
    close(directory);
    return fail(BUGLE_EEXISTS, "instance %s is already running (%s exists)", instance, path);
}

/* Another process's sweep may take a new directory before it is locked. */
static int make_and_lock(struct rundir *rundir, const char *instance)
{
    for (int tries = 0; tries < CREATE_TRIES; tries++) {
        if (mkdir(rundir->path, S_IRWXU) < 0)
            return errno == EEXIST
                       ? refuse_taken(rundir->path, instance)
                       : fail(BUGLE_ESYSTEM, "cannot make %s: %m (set TMPDIR)", rundir->path);
        rundir->locked = open_private(rundir->path);
        if (rundir->locked < 0)
            continue;
        if (flock(rundir->locked, LOCK_EX) == 0 && is_still_there(rundir->locked, rundir->path))
            return 0;
        close(rundir->locked);
    }
    rundir->locked = -1;
    rmdir(rundir->path);
    return fail(BUGLE_ESYSTEM, "cannot lock %s (set TMPDIR to a local directory)", rundir->path);
}

int rundir_create(struct rundir *rundir, const char *instance, uint32_t daemon, bool background)
{
    char base[PATH_MAX];
    int error = find_base(base);
    rundir->locked = -1;
    if (error)
        return error;
    if (snprintf(rundir->path, PATH_MAX, "%s/bugle.%u.%s.%u", base, geteuid(), instance, daemon) >=
        PATH_MAX)
        return fail(BUGLE_ETOOBIG, "the temporary directory's path is too long (set TMPDIR)");
    if (strpbrk(base, "\r\n")) /* the path is reported as one line */
        return fail(BUGLE_EINVAL, "the temporary directory's path has a line break (set TMPDIR)");
    rundir_sweep(NULL);
    error = make_and_lock(rundir, instance);
    if (!error && background && mknodat(rundir->locked, BACKGROUND_FILE, S_IFREG | S_IRUSR, 0) < 0)
        return fail(BUGLE_ESYSTEM, "cannot write in %s: %m", rundir->path);
    return error;
}

void rundir_remove(struct rundir *rundir)
{
    if (rundir->locked < 0)
        return;
    remove_directory(rundir->locked, rundir->path);
    close(rundir->locked);
    rundir->locked = -1;
}

/* Going through the descriptor lifts the limit of 107 bytes on a socket's path. */
static int open_socket(int directory, int (*action)(int, __CONST_SOCKADDR_ARG, socklen_t))
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_FILE, directory);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || action(fd, &address, sizeof address) == 0)
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

int rundir_listen(const struct rundir *rundir)
{
    int fd = open_socket(rundir->locked, bind);
    if (fd < 0 || listen(fd, SOMAXCONN) < 0)
        return fail(BUGLE_ESYSTEM, "cannot listen in %s: %m", rundir->path);
    return fd;
}

int rundir_connect(const char *path)
{
    int directory = open_private(path);
    if (directory < 0)
        return directory;
    int fd = open_socket(directory, connect);
    int error =
        fd < 0 ? fail(BUGLE_ENODAEMON, "no daemon answers in %s: %m", path) : port_check_owner(fd);
    close(directory);
    if (error && fd >= 0)
        close(fd);
    return error ? error : fd;
}

struct choice {
    const char *instance;
    bool or_private, background, ambiguous;
    struct found best;
    char names[ERROR_TEXT_BYTES / 2], refusal[ERROR_TEXT_BYTES];
};

static void consider(const struct found *found, bool background, void *arg)
{
    struct choice *choice = arg;
    if (choice->instance ? strcmp(found->instance, choice->instance) != 0
                         : !background && (!choice->or_private || choice->background))
        return;
    if (found->unsafe) {
        snprintf(choice->refusal, sizeof choice->refusal, "%s", bugle_last_error());
        return;
    }
    if (!choice->names[0] || (background && !choice->background)) {
        choice->names[0] = '\0';
        choice->best = *found;
        choice->background = background;
        choice->ambiguous = false;
    } else if (strcmp(found->instance, choice->best.instance) != 0) {
        choice->ambiguous = true;
    } else if (found->daemon < choice->best.daemon) {
        choice->best = *found;
    }
    char listed[INSTANCE_NAME_MAX_BYTES + 4];
    snprintf(listed, sizeof listed, " %s,", found->instance);
    if (!strstr(choice->names, listed))
        strncat(choice->names, listed, sizeof choice->names - strlen(choice->names) - 1);
}

int rundir_choose(const char *instance, bool or_private, char path[PATH_MAX])
{
    struct choice choice = {.instance = instance, .or_private = or_private};
    /* A rank is told where its daemon is, whatever its TMPDIR. */
    const char *own = getenv("BUGLE_DAEMON");
    if (instance && own && parse_name(basename(own), &choice.best) &&
        strcmp(choice.best.instance, instance) == 0) {
        snprintf(path, PATH_MAX, "%s", own);
        return 0;
    }
    if (visit_daemons(consider, &choice))
        return BUGLE_ENODAEMON;
    if (choice.ambiguous)
        return fail(BUGLE_EINVAL,
                    "several instances are running:%s so choose one with --instance or "
                    "BUGLE_INSTANCE",
                    choice.names);
    if (!choice.names[0] && instance && choice.refusal[0])
        return fail(BUGLE_EREFUSED, "%s", choice.refusal);
    if (!choice.names[0] && instance)
        return fail(BUGLE_ENODAEMON, "instance %s is not running on this host", instance);
    if (!choice.names[0])
        return fail(BUGLE_ENODAEMON, "no instance is running on this host (see bugle start)");
    memcpy(path, choice.best.path, PATH_MAX);
    return 0;
}
