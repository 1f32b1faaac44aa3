/* Key files: one line of 64 hex digits, which only their owner may read. */
#ifndef CLI_KEYFILE_H
#define CLI_KEYFILE_H

#include "oob/boot.h"

/* Writes a new random key, and never over an existing file. */
int keyfile_create(const char *path);
int keyfile_read(const char *path, uint8_t key[KEY_BYTES]);

#endif
