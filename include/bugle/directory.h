/* The instance's directory of jobs and published names. <bugle/bugle.h> includes this. */
#ifndef BUGLE_DIRECTORY_H
#define BUGLE_DIRECTORY_H

#include <bugle/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers of the running jobs, oldest first, jobs of one included. Pass `*jobs` to free(). */
int bugle_job_list(bugle_t *b, uint32_t **jobs, size_t *count);

/* Finds the job started by `bugle run --name NAME`. With a timeout of 0 a missing job gives
 * BUGLE_ENOTFOUND; with any other the call waits for it to start. */
int bugle_job_find(bugle_t *b, const char *name, int timeout_ms, uint32_t *job);

/* A description of a job, which owns the strings that it returns. */
typedef struct bugle_job bugle_job_t;

/* Returns BUGLE_EPEERLOST if the job has ended, and BUGLE_ENOTFOUND if it never was. */
int bugle_job_describe(bugle_t *b, uint32_t job, bugle_job_t **description);
void bugle_job_free(bugle_job_t *description);
const char *bugle_job_name(const bugle_job_t *description); /* "" if it has none */
uint32_t bugle_job_size(const bugle_job_t *description);
uint32_t bugle_job_host_count(const bugle_job_t *description);
/* These two return NULL for an index or rank that is out of range. */
const char *bugle_job_host(const bugle_job_t *description, uint32_t index);
const char *bugle_job_host_of(const bugle_job_t *description, uint32_t rank);

/* The keys that bugle_get can read from `owner` as of its job's last fence, in the order first put.
 * One call of free(*keys) frees the array and the strings. */
int bugle_keys(bugle_t *b, bugle_name_t owner, char ***keys, size_t *count);

/* Publishes a value to the whole instance, until it is withdrawn or the caller's job ends. A name
 * in use gives BUGLE_EEXISTS. Only its publisher's job can withdraw it. */
int bugle_publish(bugle_t *b, const char *name, const void *value, size_t length);
int bugle_unpublish(bugle_t *b, const char *name);

/* Reads a published value, waiting as bugle_job_find does. Pass `*value` to free(); a NUL follows
 * it, which `*length` does not count. Any of the three results may be NULL. */
int bugle_lookup(bugle_t *b, const char *name, int timeout_ms, bugle_name_t *publisher,
                 void **value, size_t *length);

#ifdef __cplusplus
}
#endif

#endif
