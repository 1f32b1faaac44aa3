/* What the programs of the fault tests share. Each is a table of scenarios, of which its first
 * argument picks one. A check that fails ends the process with EXIT_CHECK_FAILED.
 *
 * They talk with the test through files in the current directory, which no fault cuts off. */
#ifndef TEST_SYSTEM_FAULTS_SCENARIO_H
#define TEST_SYSTEM_FAULTS_SCENARIO_H

#include <bugle/bugle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/base.h"

enum { EXIT_CHECK_FAILED = 90, FOREVER = -1 };

struct scenario {
    const char *name;
    void (*run)(bugle_t *b); /* may call close_early */
    bool stays_closed;       /* and gets NULL */
};

/* The program defines this, and ends it with an empty entry. */
extern const struct scenario scenarios[];
/* The program's path, the scenario's name, and what follows that. */
extern char **arguments;

_Noreturn void check_failed(const char *file, int line, const char *what, long long found);
void check_equal(const char *file, int line, const char *what, long long found, long long wanted);

#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition, 0))
#define EXPECT(call, wanted)                                                                       \
    check_equal(__FILE__, __LINE__, #call " == " #wanted, (long long)(call), (long long)(wanted))
#define OK(call) EXPECT(call, 0)
#define REFUSED(call, error, words) (EXPECT(call, error), CHECK(strstr(bugle_last_error(), words)))

void close_early(bugle_t *b);
uint32_t number_argument(int index);

/* Adds a byte to a file, whose size the test reads. */
void tally(const char *file);

/* The length and bytes of a numbered message follow from its sender and number, which is its tag.
 * Most are short, and some take many fragments. */
int send_numbered(bugle_t *b, bugle_name_t to, uint64_t number, int timeout_ms);
void check_numbered(const bugle_status_t *status, const void *bytes, uint64_t number);
/* Takes that sender's next message, whatever its tag, and checks that it is this one. */
void receive_numbered(bugle_t *b, bugle_name_t from, uint64_t number);

/* Takes a message of any tag, and keeps nothing of it. */
int receive_any(bugle_t *b, bugle_name_t from);

static inline bugle_name_t rank_of(const bugle_t *b, uint32_t rank)
{
    return (bugle_name_t){bugle_self(b).job, rank};
}

#endif
