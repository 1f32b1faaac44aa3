/* Scenarios use the public API against real daemons. Every rank of a job runs the same function,
 * and the first check that fails ends the job. The .bats files say where and on how many ranks. */
#ifndef TEST_SYSTEM_API_SCENARIO_H
#define TEST_SYSTEM_API_SCENARIO_H

#include <bugle/bugle.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"

struct scenario {
    const char *name;
    void (*run)(void);
    bool opens_for_itself;
};

/* clang-format off */
#define SCENARIO(function) {#function, function, false}
#define UNOPENED_SCENARIO(function) {#function, function, true}
/* clang-format on */

/* Each ends with a zeroed entry. */
extern const struct scenario broadcast_scenarios[], callback_scenarios[], directory_scenarios[],
    exit_scenarios[], flow_scenarios[], form_scenarios[], loop_scenarios[], matching_scenarios[],
    misuse_scenarios[], opening_scenarios[], thread_scenarios[], timeout_scenarios[],
    wireup_scenarios[];

enum {
    FOREVER = -1,
    BRIEFLY_MS = 30, /* for waits that are meant to time out */
    /* More than the rings and windows between two ranks hold. */
    PLENTY_BYTES = 24 * MIB
};

/* ---- This process ---- */

extern bugle_t *b;
extern uint32_t job, rank, size;

void open_bugle(int flags);
void close_bugle(void);
void barrier(void);

/* ---- Checks ---- */

_Noreturn void check_failed(const char *file, int line, const char *text, long long got,
                            long long wanted);

#define CHECK_EQUAL(got, wanted)                                                                   \
    do {                                                                                           \
        long long got_value = (long long)(got), wanted_value = (long long)(wanted);                \
        if (got_value != wanted_value)                                                             \
            check_failed(__FILE__, __LINE__, #got, got_value, wanted_value);                       \
    } while (0)
#define CHECK(condition) CHECK_EQUAL(!!(condition), true)
#define OK(call) CHECK_EQUAL(call, 0)
/* The call gives this error, and a text that contains these words. */
#define FAILS(call, error, words)                                                                  \
    do {                                                                                           \
        CHECK_EQUAL(call, error);                                                                  \
        CHECK(strstr(bugle_last_error(), words));                                                  \
    } while (0)

/* ---- Signs: files, by which processes wait for each other without calling the library ---- */

void give_sign(const char *name);
bool has_sign(const char *name);
void await_sign(const char *name);
void nap(void); /* between two looks at a condition */

/* ---- Messages ---- */

static inline bugle_name_t peer(uint32_t number)
{
    return (bugle_name_t){job, number};
}

static inline bugle_match_t from(uint32_t number, uint64_t tag)
{
    return (bugle_match_t){peer(number), tag, 0};
}

static inline bugle_match_t from_anyone(uint64_t tag)
{
    return (bugle_match_t){BUGLE_ANY, tag, 0};
}

static inline bugle_match_t any_tag_from(uint32_t number)
{
    return (bugle_match_t){peer(number), 0, UINT64_MAX};
}

/* Zeroed memory, and memory whose every byte depends on the seed and its place. Free `iov_base`. */
struct iovec make_room(size_t length);
struct iovec make_pattern(uint64_t seed, size_t length);
bool is_pattern(const void *bytes, uint64_t seed, size_t length);

/* These block until they succeed. */
void send_number(bugle_name_t to, uint64_t tag, uint64_t number);
uint64_t receive_number(bugle_match_t match);
void send_pattern(bugle_name_t to, uint64_t tag, uint64_t seed, size_t length);
void receive_pattern(bugle_match_t match, uint64_t seed, size_t length);

/* A receive with no room, which tells only how it ended. */
int try_receive(bugle_match_t match, int timeout_ms);
/* Waits until such a message has arrived, and leaves it. */
void await_message(bugle_match_t match);

/* ---- Callbacks ---- */

/* What the callbacks of one operation have seen. */
struct tally {
    _Atomic unsigned calls;
    bugle_status_t status; /* the last */
    uint64_t number;       /* the room of post_receive */
};

bugle_rml_cb count_call; /* its argument is a tally */
void post_receive(bugle_match_t match, int flags, struct tally *tally);
void await_calls(const struct tally *tally, unsigned calls);

#endif
