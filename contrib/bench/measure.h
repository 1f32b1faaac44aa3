/* What is timed and how, written once so that Bugle and its peers are measured alike.
 *
 * A leader and a follower repeat one exchange: a burst of messages one way, then one reply. Errors
 * end the program. */
#ifndef CONTRIB_BENCH_MEASURE_H
#define CONTRIB_BENCH_MEASURE_H

#include <stdbool.h>
#include <stddef.h>

enum { REPLY_BYTES = 64 };

struct options {
    const char *form;  /* the program's own choice of calls or links */
    unsigned measures; /* one bit each, or 0 for all */
    long size;         /* of a message, or -1 for each measure's usual one */
    long count;        /* of messages, or 0 for as many as fill `seconds` */
    double seconds;
};

extern const struct options DEFAULT_OPTIONS;

/* `forms` tells the user what --form may be. */
struct options options_parse(int argc, char **argv, const char *forms);

/* The size of the longest message that will be sent. */
size_t options_room(const struct options *options);

/* Returns memory to pass to free(), with its pages already touched. */
void *payload_create(size_t size);

struct exchange {
    long rounds;
    long burst; /* messages before each reply */
    size_t size;
};

/* Carries out an exchange as the leader, and returns when the last reply has come. */
typedef void exchange_fn(void *context, const struct exchange *exchange);

/* Prints "MEASURE VALUE UNIT" for each measure. */
void measure_exchanges(const struct options *options, exchange_fn *lead, void *context);

/* A link to the other side, for libraries whose calls can wait. */
struct channel {
    /* Sends the same message `count` times. */
    void (*send)(void *context, const void *message, size_t size, long count);
    /* Receives `count` messages and returns the last, which lasts until the next call. */
    const void *(*receive)(void *context, size_t size, long count);
    void *context;
};

/* Both sides call this with the same options. The leader prints the results. */
void measure_channel(const struct options *options, const struct channel *channel, bool leads);

#endif
