/* The cost of a match must not grow with the queues. The matcher and its table are compiled here
 * to report each basic block that they run, which a busy machine does not change. */
#include "rml/match.h"

#include "test/unit/memory.h"
#include "test/unit/unit.h"

/* A linear search would cost a hundred times as much among MANY as among FEW. */
enum { FEW = 100, MANY = 10000, ALLOWED_GROWTH = 2 };

static const bugle_name_t ANYONE = {ANY_JOB, BUGLE_ANY_RANK};
static const bugle_name_t JOB_ONE = {1, BUGLE_ANY_RANK};

static struct matcher matcher;
static struct match_receive receives[MANY];
static struct match_message messages[MANY];
static uint64_t blocks_run;

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's name
void __sanitizer_cov_trace_pc(void)
{
    blocks_run++;
}

static bugle_name_t sender_of(size_t number)
{
    return (bugle_name_t){1, (uint32_t)(number % 7)};
}

static uint64_t tag_of(size_t number)
{
    return (uint64_t)number << 40 | 5;
}

/* Each accepts only the message with its number. They take turns among four shapes. */
static bugle_match_t pattern_of(size_t number)
{
    const bugle_match_t patterns[] = {
        {sender_of(number), tag_of(number), 0},
        {JOB_ONE, tag_of(number), 0},
        {ANYONE, tag_of(number), 0},
        {ANYONE, tag_of(number) + 1, UINT8_MAX},
    };
    return patterns[number % COUNT_OF(patterns)];
}

static void post(size_t number, bugle_match_t pattern)
{
    receives[number].pattern = pattern;
    assert_ok(matcher_add_receive(&matcher, &receives[number]));
}

static void take_receive(size_t number)
{
    assert_ptr_equal(matcher_find_receive(&matcher, sender_of(number), tag_of(number)),
                     &receives[number]);
    matcher_remove_receive(&matcher, &receives[number]);
}

static void arrive(size_t number)
{
    messages[number] =
        (struct match_message){.from = sender_of(number), .tag = tag_of(number), .arrival = number};
    matcher_add_message(&matcher, &messages[number]);
}

static void take_message(size_t number)
{
    bugle_match_t pattern = pattern_of(number);
    assert_ptr_equal(matcher_find_message(&matcher, &pattern), &messages[number]);
    matcher_remove_message(&matcher, &messages[number]);
}

static uint64_t blocks_per_match(void (*workload)(size_t), size_t count)
{
    matcher_init(&matcher);
    blocks_run = 0;
    workload(count);
    matcher_destroy(&matcher);
    return blocks_run / count;
}

static void assert_flat(void (*workload)(size_t))
{
    uint64_t among_few = blocks_per_match(workload, FEW);
    assert_in_range(blocks_per_match(workload, MANY), 1, among_few * ALLOWED_GROWTH);
}

static void match_receives_backwards(size_t count)
{
    for (size_t i = 0; i < count; i++)
        post(i, pattern_of(i));
    for (size_t i = count; i-- > 0;)
        take_receive(i);
}

TEST(an_arrival_costs_the_same_among_many_receives)
{
    assert_flat(match_receives_backwards);
}

static void match_equal_receives(size_t count)
{
    for (size_t i = 0; i < count; i++)
        post(i, (bugle_match_t){ANYONE, 0, UINT64_MAX});
    for (size_t i = 0; i < count; i++)
        take_receive(i);
}

TEST(an_arrival_costs_the_same_among_many_equal_receives)
{
    assert_flat(match_equal_receives);
}

static void use_each_mask_briefly(size_t count)
{
    for (size_t i = 0; i < count; i += 2) {
        post(i, (bugle_match_t){ANYONE, tag_of(i), i});
        post(i + 1, pattern_of(i + 1));
        take_receive(i);
        take_receive(i + 1);
    }
}

TEST(shapes_that_hold_no_receives_cost_nothing)
{
    assert_flat(use_each_mask_briefly);
}

static void match_messages_backwards(size_t count)
{
    for (size_t i = 0; i < count; i++)
        arrive(i);
    for (size_t i = count; i-- > 0;)
        take_message(i);
}

TEST(a_receive_costs_the_same_among_many_messages)
{
    assert_flat(match_messages_backwards);
}

static void miss_as_messages_pile_up(size_t count)
{
    bugle_match_t absent = pattern_of(count);
    for (size_t i = 0; i < count; i++) {
        arrive(i);
        assert_null(matcher_find_message(&matcher, &absent));
    }
    for (size_t i = 0; i < count; i++)
        take_message(i);
}

TEST(a_miss_costs_the_same_among_many_messages)
{
    assert_flat(miss_as_messages_pile_up);
}

static void return_a_backlog(size_t count)
{
    for (size_t i = 1; i < count; i += 2)
        arrive(i);
    bugle_match_t absent = pattern_of(count);
    assert_null(matcher_find_message(&matcher, &absent));
    for (size_t i = 0; i < count; i += 2)
        arrive(i);
    for (size_t i = 0; i < count; i++)
        take_message(i);
}

TEST(returning_a_backlog_takes_linear_time)
{
    assert_flat(return_a_backlog);
}

TEST(taking_messages_in_order_allocates_nothing)
{
    matcher_init(&matcher);
    allocations = 0;
    for (size_t i = 0; i < FEW; i++)
        arrive(i);
    for (size_t i = 0; i < FEW; i++)
        take_message(i);
    assert_int_equal(allocations, 0);
    matcher_destroy(&matcher);
}

TEST(refilling_emptied_shapes_allocates_nothing)
{
    matcher_init(&matcher);
    match_receives_backwards(FEW);
    allocations = 0;
    match_receives_backwards(FEW);
    assert_int_equal(allocations, 0);
    matcher_destroy(&matcher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_arrival_costs_the_same_among_many_receives),
        cmocka_unit_test(an_arrival_costs_the_same_among_many_equal_receives),
        cmocka_unit_test(shapes_that_hold_no_receives_cost_nothing),
        cmocka_unit_test(a_receive_costs_the_same_among_many_messages),
        cmocka_unit_test(a_miss_costs_the_same_among_many_messages),
        cmocka_unit_test(returning_a_backlog_takes_linear_time),
        cmocka_unit_test(taking_messages_in_order_allocates_nothing),
        cmocka_unit_test(refilling_emptied_shapes_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
