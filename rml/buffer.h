/* The inside of bugle_buffer_t, for code that keeps one on its stack. A zeroed buffer is empty. */
#ifndef RML_BUFFER_H
#define RML_BUFFER_H

#include <bugle/buffer.h>

#include "rml/wire.h"

struct bugle_buffer {
    struct writer packed;
    size_t position; /* of the next item to unpack */
};

#endif
