#include "oob/port.h"

#include <sys/socket.h>
#include <unistd.h>

#include "rml/record.h"
#include "test/unit/random.h"
#include "test/unit/unit.h"

enum { LAPS = 6, CORRUPTIONS = 20000 };

struct ends {
    struct port daemon, client;
};

static struct ends connected(void)
{
    int sockets[2];
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    return (struct ends){{.socket = sockets[0]}, {.socket = sockets[1]}};
}

static int greet(struct ends *ends)
{
    struct welcome welcome;
    return port_greet(&ends->client, &(struct greeting){.version = PROTOCOL_VERSION}, &welcome, 0);
}

static struct ends attached(void)
{
    struct ends ends = connected();
    int memory = port_create(&ends.daemon);
    assert_true(port_send_welcome(ends.daemon.socket,
                                  &(struct welcome){.version = PROTOCOL_VERSION}, memory));
    assert_ok(close(memory));
    assert_ok(greet(&ends));
    return ends;
}

static void close_both(struct ends *ends)
{
    port_close(&ends->daemon);
    port_close(&ends->client);
}

/* One direction. Each side draws the same bytes from its own copy of a generator. */
struct flow {
    struct ring *writer, *reader;
    struct random written, expected;
};

static void write_some(struct flow *flow, size_t length)
{
    uint8_t *place = ring_reserve(flow->writer, length);
    size_t waiting = flow->writer->position - flow->reader->position;
    assert_int_equal(place != NULL, waiting + length <= flow->writer->size);
    if (!place)
        return;
    random_fill(&flow->written, place, length);
    ring_advance(flow->writer, length);
    assert_int_equal(ring_available(flow->reader), waiting);
    ring_publish(flow->writer);
    assert_int_equal(ring_available(flow->reader), waiting + length);
}

static void read_some(struct flow *flow, size_t length)
{
    static uint8_t expected[RUN_MAX_BYTES];
    length = MIN(length, ring_available(flow->reader));
    random_fill(&flow->expected, expected, length);
    assert_memory_equal(ring_place(flow->reader), expected, length);
    ring_advance(flow->reader, length);
    ring_release(flow->reader);
}

static void pass_bytes_both_ways(uint64_t start)
{
    struct ends ends = attached();
    struct random random = {start};
    struct flow flows[] = {{&ends.client.out, &ends.daemon.in, {1}, {1}},
                           {&ends.daemon.out, &ends.client.in, {2}, {2}}};
    for (struct flow *flow = flows; flow < flows + COUNT_OF(flows); flow++) {
        flow->writer->position = flow->writer->seen = flow->reader->position = start;
        ring_publish(flow->writer);
        ring_release(flow->reader);
    }
    while (ends.client.in.position - start < LAPS * ends.client.in.size) {
        struct flow *flow = &flows[random_below(&random, COUNT_OF(flows))];
        size_t length = random_below(&random, RUN_MAX_BYTES);
        (random_one_in(&random, 3) ? read_some : write_some)(flow, length);
    }
    close_both(&ends);
}

TEST(bytes_pass_both_ways_unbroken_over_the_end_of_the_ring)
{
    pass_bytes_both_ways(0);
}

TEST(bytes_pass_while_the_counters_overflow)
{
    pass_bytes_both_ways(UINT64_MAX - MIB);
}

TEST(a_ring_holds_exactly_its_size)
{
    struct ends ends = attached();
    struct flow flow = {&ends.client.out, &ends.daemon.in, {1}, {1}};
    write_some(&flow, flow.writer->size);
    assert_null(ring_reserve(flow.writer, 1));
    read_some(&flow, 1);
    assert_null(ring_reserve(flow.writer, 2));
    assert_non_null(ring_reserve(flow.writer, 1));
    close_both(&ends);
}

static void assert_inside(const struct ring *ring, const uint8_t *place, size_t length)
{
    assert_true(place >= ring->bytes && place + length <= ring->bytes + 2 * ring->size);
}

TEST(a_corrupt_counter_cannot_lead_outside_the_ring)
{
    struct ends ends = attached();
    struct ring *out = &ends.daemon.out, *in = &ends.daemon.in;
    struct random random = {0};
    for (int i = 0; i < CORRUPTIONS; i++) {
        uint64_t error = random_next(&random) >> random_below(&random, 64);
        error = random_one_in(&random, 2) ? error : -error;
        random_fill(&random, ends.client.shared, sizeof *ends.client.shared);
        ends.client.in.shared->read = out->position + error;
        ends.client.out.shared->written = in->position + error;

        size_t length = random_below(&random, out->size + 1), waiting = ring_available(in);
        uint8_t *place = ring_reserve(out, length);
        if (place) {
            assert_inside(out, place, length);
            ring_advance(out, length);
        }
        assert_int_equal(waiting <= in->size, error <= in->size);
        if (waiting <= in->size) {
            assert_inside(in, ring_place(in), waiting);
            ring_advance(in, waiting);
        }
    }
    assert_true(out->position > LAPS * out->size && in->position > LAPS * in->size);
    close_both(&ends);
}

TEST(a_sleeping_writer_is_woken_once)
{
    struct ends ends = attached();
    assert_false(ring_release(&ends.daemon.in));
    flag_raise(&ends.client.out.shared->writer_sleeps);
    assert_true(ring_release(&ends.daemon.in));
    assert_false(ring_release(&ends.daemon.in));
    close_both(&ends);
}

TEST(the_bell_never_blocks_and_shows_when_the_other_side_has_gone)
{
    struct ends ends = attached();
    assert_true(port_silence_bell(&ends.client));
    for (int i = 0; i < CORRUPTIONS; i++)
        assert_true(port_ring_bell(&ends.client));
    port_close(&ends.daemon);
    assert_false(port_ring_bell(&ends.client));
    assert_false(port_silence_bell(&ends.client));
    port_close(&ends.client);
}

TEST(a_client_cannot_shrink_the_memory)
{
    struct port port = {.socket = -1};
    int memory = port_create(&port);
    assert_int_equal(ftruncate(memory, 0), -1);
    assert_ok(close(memory));
    port_close(&port);
}

static void assert_refused(struct welcome welcome, int code, const char *words)
{
    struct ends ends = connected();
    assert_true(port_send_welcome(ends.daemon.socket, &welcome, -1));
    assert_fails(greet(&ends), code, words);
    close_both(&ends);
}

TEST(a_failed_greeting_says_why)
{
    assert_refused((struct welcome){.version = 99}, BUGLE_EREFUSED, "protocol 99");
    assert_refused(
        (struct welcome){.version = PROTOCOL_VERSION, .error = BUGLE_EEXISTS, .refusal = "taken"},
        BUGLE_EEXISTS, "taken");
    assert_refused((struct welcome){.version = PROTOCOL_VERSION}, BUGLE_ESYSTEM, "ulimit -n");
    struct ends ends = connected();
    assert_fails(greet(&ends), BUGLE_ENODAEMON, "no answer");
    port_close(&ends.daemon);
    assert_fails(greet(&ends), BUGLE_ENODAEMON, "hung up");
    port_close(&ends.client);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_pass_both_ways_unbroken_over_the_end_of_the_ring),
        cmocka_unit_test(bytes_pass_while_the_counters_overflow),
        cmocka_unit_test(a_ring_holds_exactly_its_size),
        cmocka_unit_test(a_corrupt_counter_cannot_lead_outside_the_ring),
        cmocka_unit_test(a_sleeping_writer_is_woken_once),
        cmocka_unit_test(the_bell_never_blocks_and_shows_when_the_other_side_has_gone),
        cmocka_unit_test(a_client_cannot_shrink_the_memory),
        cmocka_unit_test(a_failed_greeting_says_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
