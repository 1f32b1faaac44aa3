#include "rml/node/queue.h"

#include "rml/record.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { SEEDS = 30, STEPS = 300, STREAM_BYTES = MIB };

/* The whole stream, and where each append ended. */
static uint8_t stream[STREAM_BYTES];
static bool is_edge[STREAM_BYTES];

static void assert_holds_from(const struct queue *queue, uint64_t offset)
{
    for (struct slice slice; (slice = queue_slice(queue, offset)).length; offset += slice.length) {
        assert_true(slice.length <= RUN_MAX_BYTES && is_edge[offset + slice.length]);
        assert_ok(memcmp(slice.bytes, stream + offset, slice.length));
    }
    assert_int_equal(offset, queue->end);
}

static void use_at_random(struct random *random)
{
    struct queue queue = {0};
    size_t start = 0, end = 0, memory = 0;
    memset(is_edge, false, sizeof is_edge);
    for (int step = 0; step < STEPS && end + RUN_MAX_BYTES < STREAM_BYTES; step++) {
        if (random_one_in(random, 5)) {
            size_t offset = random_one_in(random, 4) ? end : random_below(random, end + 1);
            memory -= queue_release(&queue, offset);
            start = MAX(start, offset);
        } else {
            size_t length = 1 + random_below(random, RUN_MAX_BYTES >> random_below(random, 14));
            memory += queue_append(&queue, stream + end, length);
            is_edge[end += length] = true;
        }
        assert_int_equal(queue_length(&queue), end - start);
        assert_in_range(memory, end - start, 2 * (end - start) + (size_t)3 * RUN_MAX_BYTES);
        assert_holds_from(&queue, start + random_below(random, end - start + 1));
    }
    assert_int_equal(queue_release(&queue, end), memory);
}

TEST(a_queue_returns_whole_records_and_accounts_for_its_memory)
{
    struct random random = {0};
    random_fill(&random, stream, sizeof stream);
    for (int i = 0; i < SEEDS; i++)
        use_at_random(&random);
}

TEST(a_quiet_stream_stays_small_after_a_burst)
{
    struct queue queue = {0};
    queue_append(&queue, stream, RUN_MAX_BYTES);
    queue_release(&queue, queue.end);
    assert_in_range(queue_append(&queue, stream, 20), 20, KIB);
    queue_release(&queue, queue.end);
}

TEST(a_busy_stream_seldom_allocates)
{
    enum { RECORD_BYTES = 20 };
    struct queue queue = {0};
    int allocations = 0;
    while (queue.end < STREAM_BYTES)
        allocations += queue_append(&queue, stream, RECORD_BYTES) > 0;
    assert_in_range(allocations, 1, 2 * STREAM_BYTES / RUN_MAX_BYTES);
    queue_release(&queue, queue.end);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_returns_whole_records_and_accounts_for_its_memory),
        cmocka_unit_test(a_quiet_stream_stays_small_after_a_burst),
        cmocka_unit_test(a_busy_stream_seldom_allocates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
