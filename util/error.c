#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *const texts[] = {
    [0] = "success",
    [-BUGLE_ETIMEDOUT] = "timed out",
    [-BUGLE_ETRUNCATED] = "the message was truncated",
    [-BUGLE_ECANCELED] = "cancelled",
    [-BUGLE_EPEERLOST] = "the peer has ended, or its host is lost",
    [-BUGLE_EINVAL] = "invalid argument",
    [-BUGLE_ENOMEM] = "out of memory",
    [-BUGLE_ETOOBIG] = "too big for one of Bugle's limits",
    [-BUGLE_ENOTFOUND] = "no such job, rank, key or name",
    [-BUGLE_EEXISTS] = "the name is taken",
    [-BUGLE_ENODAEMON] = "no Bugle daemon answers",
    [-BUGLE_EFORKED] = "a Bugle handle cannot be used after fork",
    [-BUGLE_ELAUNCHER] = "started as one of several ranks by another launcher: use bugle run",
    [-BUGLE_EREFUSED] = "refused by the daemon",
    [-BUGLE_ESTUCK] = "the sender is held back behind its own unmatched messages",
    [-BUGLE_ETYPE] = "the next item has another type",
    [-BUGLE_EEND] = "the buffer has no item left",
    [-BUGLE_EMALFORMED] = "malformed data",
    [-BUGLE_ESYSTEM] = "a system call failed",
};

static _Thread_local char last_error[ERROR_TEXT_BYTES];

const char *bugle_strerror(int error)
{
    int count = (int)(sizeof texts / sizeof *texts);
    return error <= 0 && error > -count ? texts[-error] : "unknown error code";
}

const char *bugle_last_error(void)
{
    return last_error[0] ? last_error : "no call has failed";
}

void error_describe(const char *format, ...)
{
    char text[ERROR_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, strlen(text) + 1);
}
