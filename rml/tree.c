#include "rml/tree.h"

#include <stdlib.h>

#include "rml/frame.h"
#include "rml/layout.h"

enum { EXCEPTION_WIRE_BYTES = 8 };

bool is_preferred_ancestor(uint32_t ancestor, uint32_t daemon, uint32_t radix)
{
    while (daemon > ancestor) {
        daemon = preferred_parent(daemon, radix);
        if (daemon == ancestor)
            return true;
    }
    return false;
}

uint32_t tree_parent(const struct tree *tree, uint32_t daemon)
{
    uint32_t i = index_of(tree->daemons, tree->exceptions, daemon);
    bool moved = i < tree->exceptions && tree->parents[i] != NO_DAEMON;
    return moved ? tree->parents[i] : preferred_parent(daemon, tree->radix);
}

bool tree_is_lost(const struct tree *tree, uint32_t daemon)
{
    uint32_t i = index_of(tree->daemons, tree->exceptions, daemon);
    return i < tree->exceptions && tree->parents[i] == NO_DAEMON;
}

void write_tree(struct writer *writer, const struct tree *tree)
{
    write_u64(writer, tree->epoch);
    write_u32(writer, tree->size);
    write_u32(writer, tree->exceptions);
    for (uint32_t i = 0; i < tree->exceptions; i++) {
        write_u32(writer, tree->daemons[i]);
        write_u32(writer, tree->parents[i]);
    }
}

bool read_later_tree(struct reader *reader, struct tree *tree)
{
    struct tree later = {.radix = tree->radix, .epoch = read_u64(reader)};
    later.size = read_u32(reader);
    reader->failed |= later.size > MAX_DAEMONS;
    later.exceptions = read_count(reader, EXCEPTION_WIRE_BYTES);
    if (reader->failed || later.epoch <= tree->epoch)
        return false;
    later.daemons = calloc((size_t)later.exceptions + 1, sizeof *later.daemons);
    later.parents = calloc((size_t)later.exceptions + 1, sizeof *later.parents);
    reader->failed |= !later.daemons || !later.parents;
    for (uint32_t i = 0, previous = ROOT_DAEMON; i < later.exceptions && !reader->failed; i++) {
        uint32_t daemon = read_u32(reader), parent = read_u32(reader);
        reader->failed |= daemon <= previous || (parent != NO_DAEMON && parent >= daemon);
        later.daemons[i] = previous = daemon;
        later.parents[i] = parent;
    }
    tree_clear(reader->failed ? &later : tree);
    if (!reader->failed)
        *tree = later;
    return !reader->failed;
}

void tree_clear(struct tree *tree)
{
    free(tree->daemons);
    free(tree->parents);
    *tree = (struct tree){.radix = tree->radix};
}
