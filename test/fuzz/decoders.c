/* The decoders of what daemons, launchers and shepherds say to each other; the first byte picks
 * one. What any of them accepts is safe to use, and encodes to the same bytes. */
#include "libclient/launch.h"
#include "oob/boot.h"
#include "rml/frame.h"
#include "rml/layout.h"
#include "rml/tree.h"
#include "test/fuzz/fuzz.h"

/* The reader has consumed just what was written back. */
static void check_written(struct writer *writer, const struct reader *reader, const uint8_t *bytes)
{
    assert(writer->length == (size_t)(reader->next - bytes));
    assert(memcmp(writer->bytes, bytes, writer->length) == 0);
    writer_free(writer);
}

static void try_frame(const uint8_t *bytes, size_t length)
{
    struct frame frame;
    uint8_t head[FRAME_HEAD_MAX_BYTES];
    if (!frame_load(&frame, bytes, length))
        return;
    size_t head_bytes = frame_store_head(head, &frame);
    assert(frame.payload == bytes + head_bytes && head_bytes + frame.length == length);
    assert(memcmp(head + HEADER_BYTES, bytes + HEADER_BYTES, head_bytes - HEADER_BYTES) == 0);
    for (uint32_t i = 0; i < frame.range_count; i++)
        assert(range_first(frame.ranges, i) <= range_last(frame.ranges, i) &&
               range_last(frame.ranges, i) < MAX_DAEMONS);
}

static void try_hello(const uint8_t *bytes, size_t length)
{
    struct hello hello;
    uint8_t stored[HELLO_BYTES];
    if (!hello_load(&hello, bytes, length) || hello.version != PROTOCOL_VERSION)
        return;
    hello_store(stored, &hello);
    assert(hello.daemon < MAX_DAEMONS);
    assert(memcmp(stored + HEADER_BYTES, bytes + HEADER_BYTES, HELLO_BYTES - HEADER_BYTES) == 0);
}

static void try_records(const uint8_t *bytes, size_t length)
{
    struct fragment fragment;
    for (size_t span; (span = fragment_load(&fragment, bytes, length)); bytes += span) {
        uint8_t head[FIRST_HEAD_BYTES];
        size_t head_bytes = (size_t)(fragment_store_head(head, &fragment) - head);
        assert(span <= length && fragment.bytes + fragment.length == bytes + span);
        assert(fragment.length <= fragment.total && memcmp(head, bytes, head_bytes) == 0);
        length -= span;
    }
}

static void try_tree(const uint8_t *bytes, size_t length)
{
    struct reader reader = reader_of(bytes, length);
    struct writer writer = {0};
    struct tree tree = {.radix = 2};
    if (!read_later_tree(&reader, &tree))
        return;
    for (uint32_t i = 0; i < tree.exceptions; i++) {
        assert(tree_parent(&tree, tree.daemons[i]) < tree.daemons[i]);
        assert(tree_is_lost(&tree, tree.daemons[i]) == (tree.parents[i] == NO_DAEMON));
    }
    write_tree(&writer, &tree);
    check_written(&writer, &reader, bytes);
    tree_clear(&tree);
}

static void check_rank(const struct layout *layout, uint32_t rank)
{
    uint32_t daemon = layout_daemon(layout, rank), daemon_count, rank_count;
    uint32_t *daemons = layout_daemons(layout, &daemon_count);
    uint32_t *ranks = layout_ranks(layout, daemon, &rank_count);
    assert(daemon < MAX_DAEMONS && index_of(daemons, daemon_count, daemon) < daemon_count);
    assert(index_of(ranks, rank_count, rank) < rank_count);
    free(daemons);
    free(ranks);
}

static void try_layout(const uint8_t *bytes, size_t length)
{
    struct reader reader = reader_of(bytes, length);
    struct writer writer = {0};
    struct layout layout;
    read_layout(&reader, &layout);
    if (reader.failed)
        return;
    assert(layout.size <= MAX_JOB_RANKS);
    write_layout(&writer, &layout);
    check_written(&writer, &reader, bytes);
    if (layout.size)
        check_rank(&layout, read_u32(&reader) % layout.size);
    layout_clear(&layout);
}

static void try_program(const uint8_t *bytes, size_t length)
{
    struct reader reader = reader_of(bytes, length);
    struct writer writer = {0};
    struct program program;
    read_program(&reader, &program);
    if (!reader.failed) {
        assert(program.arguments[0]);
        write_program(&writer, &program);
        check_written(&writer, &reader, bytes);
    }
    program_clear(&program);
}

static void try_boot_line(const uint8_t *bytes, size_t length)
{
    char *line = strndup((const char *)bytes, length);
    const char *detail;
    enum boot_news news = boot_parse(line, &detail);
    if (detail == bugle_last_error())
        assert(news == BOOT_FAILED);
    else
        assert(detail + strlen(detail) == line + strlen(line) &&
               (detail == line) == (news == BOOT_NOISE));
    free(line);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    static void (*const decoders[])(const uint8_t *, size_t) = {
        try_frame, try_hello, try_records, try_tree, try_layout, try_program, try_boot_line};
    if (length)
        decoders[bytes[0] % COUNT_OF(decoders)](bytes + 1, length - 1);
    return 0;
}
