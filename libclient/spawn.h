/* Jobs that a program starts, whose shepherds send their output to the library. */
#ifndef LIBCLIENT_SPAWN_H
#define LIBCLIENT_SPAWN_H

#include <stddef.h>
#include <stdint.h>

void spawn_take_output(uint64_t tag, const uint8_t *bytes, size_t length);

#endif
