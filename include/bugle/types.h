/* Names, error codes and limits. Programs include <bugle/bugle.h>, which includes this. */
#ifndef BUGLE_TYPES_H
#define BUGLE_TYPES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* One user's connection to the daemon. */
typedef struct bugle bugle_t;

/* A process: the number of its job, and its rank there. Job 0 is the daemons. */
typedef struct {
    uint32_t job, rank;
} bugle_name_t;

/* In a match: any sender. */
extern const bugle_name_t bugle_any;
#define BUGLE_ANY bugle_any
/* In a match, {job, BUGLE_ANY_RANK} is any sender of that job. */
#define BUGLE_ANY_RANK UINT32_MAX
/* In a send, {job, BUGLE_ALL_RANKS} broadcasts to every rank of that job. */
#define BUGLE_ALL_RANKS (UINT32_MAX - 1)

/* What a receive accepts. Every tag is the user's. Bits set in `ignore` are not compared. */
typedef struct {
    bugle_name_t from;
    uint64_t tag, ignore;
} bugle_match_t;

/* How a send or a receive ended. Callers allocate it, so its size never changes. */
typedef struct {
    bugle_name_t peer;
    uint64_t tag;
    size_t length;   /* as sent */
    size_t received; /* as stored */
    int error;
    uint64_t data, reserved[2];
} bugle_status_t;

/* Calls return 0 or one of these. */
enum {
    BUGLE_ETIMEDOUT = -1,
    BUGLE_ETRUNCATED = -2, /* the message was longer than the room for it */
    BUGLE_ECANCELED = -3,
    BUGLE_EPEERLOST = -4, /* the peer has ended, or its host is lost */
    BUGLE_EINVAL = -5,    /* a bad argument */
    BUGLE_ENOMEM = -6,
    BUGLE_ETOOBIG = -7,    /* past one of the limits below */
    BUGLE_ENOTFOUND = -8,  /* no such job, rank, key, name or posted receive */
    BUGLE_EEXISTS = -9,    /* the name is taken */
    BUGLE_ENODAEMON = -10, /* no daemon answers, or ours has died */
    BUGLE_EFORKED = -11,   /* the handle belongs to the parent of this process */
    BUGLE_ELAUNCHER = -12, /* this is one of several ranks of some other launcher */
    BUGLE_EREFUSED = -13,  /* the daemon turned this process away */
    BUGLE_ESTUCK = -14,    /* a sender is held back behind its own unmatched messages */
    BUGLE_ETYPE = -15,     /* the next item of a buffer has another type */
    BUGLE_EEND = -16,      /* a buffer has no item left */
    BUGLE_EMALFORMED = -17,
    BUGLE_ESYSTEM = -18 /* a system call failed */
};

#define BUGLE_MAX_MESSAGE_BYTES ((size_t)1 << 30)
#define BUGLE_MAX_IOVECS (1 << 20)
#define BUGLE_MAX_KEY_BYTES 511 /* of a key, a published name or a job's name, without the NUL */
#define BUGLE_MAX_VALUE_BYTES ((size_t)16 << 20)

/* What a code means. The text is static. */
const char *bugle_strerror(int error);

/* Why the calling thread's last failed call failed, in one line that names the host, rank or
 * limit at fault. The text lasts until that thread's next call. */
const char *bugle_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
