#include "daemon/shepherd/pmi/mapping.h"

#include <stdio.h>

#include "util/memory.h"

/* Hosts are numbered within the job. A reader repeats the whole vector as often as it must. */
static char *describe(const struct layout *layout, size_t room, bool with_rounds)
{
    uint32_t count, *daemons = must(layout_daemons(layout, &count));
    char *text = must(malloc(room));
    size_t length = (size_t)snprintf(text, room, "(vector");
    for (uint32_t i = 0; i < layout->count && length < room; i++) {
        const struct layout_block *block = &layout->blocks[i];
        for (uint32_t round = 0; round < (with_rounds ? block->rounds : 1) && length < room;
             round++)
            length += (size_t)snprintf(text + length, room - length, ",(%u,%u,%u)",
                                       index_of(daemons, count, block->first_daemon),
                                       block->daemons, block->each);
    }
    free(daemons);
    if (length < room && (size_t)snprintf(text + length, room - length, ")") < room - length)
        return text;
    free(text);
    return NULL;
}

char *pmi_mapping(const struct layout *layout, size_t room)
{
    char *text = describe(layout, room, true);
    return text || layout->count > 1 ? text : describe(layout, room, false);
}
