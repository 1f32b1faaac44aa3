/* Keys and tokens as text. */
#ifndef UTIL_HEX_H
#define UTIL_HEX_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/base.h"

/* `text` has room for 2 * length + 1. */
static inline void hex_encode(char *text, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        snprintf(text + 2 * i, 3, "%02x", bytes[i]);
}

/* Fails unless the text is exactly `length` bytes' worth. */
static inline bool hex_decode(uint8_t *bytes, size_t length, const char *text)
{
    if (strlen(text) != 2 * length || strspn(text, "0123456789abcdef") != 2 * length)
        return false;
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return true;
}

#endif
