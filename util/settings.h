/* The settings that users can change. A flag beats a variable, which beats the default. */
#ifndef UTIL_SETTINGS_H
#define UTIL_SETTINGS_H

#include <stdint.h>

enum setting {
    /* Of an instance. */
    SETTING_RADIX,
    SETTING_MEMORY_MIB,
    SETTING_GRACE_S,
    SETTING_START_TIMEOUT_S,
    INSTANCE_SETTINGS,

    /* Of the library. These have no flag. */
    SETTING_UNMATCHED_MIB = INSTANCE_SETTINGS,
    SETTING_LINGER_S,
    SETTINGS
};

struct setting_info {
    const char *flag, *variable, *unit;
    uint32_t standard, least, most;
    const char *help;
};

extern const struct setting_info setting_infos[SETTINGS];

/* From the flag's text if there is one, else from the variable or the default. */
int setting_read(enum setting setting, const char *flag_text, uint32_t *value);

/* Reads a whole decimal number. `what` names it in the error. */
int number_parse(const char *text, const char *what, uint32_t least, uint32_t most,
                 uint32_t *value);

#endif
