/* cmocka, with the headers that it needs first, and what Bugle's tests add to it. */
#ifndef TEST_UNIT_UNIT_H
#define TEST_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <bugle/types.h>

#include "util/base.h"

#include <cmocka.h>

/* Defines a test. Its name says what behaviour it checks. */
#define TEST(name) static void name(UNUSED void **state)

#define assert_ok(call) assert_int_equal(call, 0)

/* The call must give that code, and leave a text that holds those words. */
#define assert_fails(call, code, words)                                                            \
    do {                                                                                           \
        assert_int_equal(call, code);                                                              \
        if (!strstr(bugle_last_error(), words))                                                    \
            fail_msg("\"%s\" lacks \"%s\"", bugle_last_error(), words);                            \
    } while (0)

#endif
