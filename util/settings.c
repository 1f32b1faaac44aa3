#include "util/settings.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/error.h"

enum { DAY_S = 24 * 60 * 60, TIB_MIB = 1 << 20 };

const struct setting_info setting_infos[SETTINGS] = {
    [SETTING_RADIX] = {"radix", "BUGLE_RADIX", "K", 32, 1, 4096, "children of each daemon"},
    [SETTING_MEMORY_MIB] = {"memory", "BUGLE_MEMORY", "MIB", 64, 4, TIB_MIB,
                            "each daemon's budget for messages under way"},
    [SETTING_GRACE_S] = {"grace", "BUGLE_GRACE", "SECONDS", 60, 1, DAY_S,
                         "how long a host may be silent"},
    [SETTING_START_TIMEOUT_S] = {"start-timeout", "BUGLE_START_TIMEOUT", "SECONDS", 60, 1, DAY_S,
                                 "how long a daemon may take to join"},
    [SETTING_UNMATCHED_MIB] = {NULL, "BUGLE_UNMATCHED", "MIB", 256, 1, TIB_MIB,
                               "unmatched messages that a process holds"},
    [SETTING_LINGER_S] = {NULL, "BUGLE_LINGER", "SECONDS", 10, 0, DAY_S,
                          "how long bugle_close waits for unfinished sends"},
};

int number_parse(const char *text, const char *what, uint32_t least, uint32_t most, uint32_t *value)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || number < least || number > most)
        return fail(BUGLE_EINVAL, "%s must be a whole number from %u to %u, not \"%s\"", what,
                    least, most, text);
    *value = (uint32_t)number;
    return 0;
}

int setting_read(enum setting setting, const char *flag_text, uint32_t *value)
{
    const struct setting_info *info = &setting_infos[setting];
    const char *text = flag_text ? flag_text : getenv(info->variable);
    char what[64];
    *value = info->standard;
    if (!text || (!flag_text && !*text))
        return 0;
    snprintf(what, sizeof what, flag_text ? "--%s" : "%s", flag_text ? info->flag : info->variable);
    return number_parse(text, what, info->least, info->most, value);
}
