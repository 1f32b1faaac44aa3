/* Ranks pass tagged messages round a ring: first a list that each one signs, then a counter.
 *
 *     cc ring.c -o ring $(pkg-config --cflags --libs bugle)
 *     bugle run -n 8 ./ring
 */
#include <bugle/bugle.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { TAG_ROUTE, TAG_COUNTER };
enum { LAPS = 100, FOREVER = -1 };

struct ring {
    bugle_t *b;
    bugle_name_t previous, self, next;
};

static void check(int error)
{
    if (error < 0) {
        fprintf(stderr, "ring: %s\n", bugle_last_error());
        exit(EXIT_FAILURE);
    }
}

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* A buffer holds typed items, and grows as needed. */
static void trace_route(const struct ring *ring)
{
    bugle_match_t from_previous = {.from = ring->previous, .tag = TAG_ROUTE};
    bugle_buffer_t *route;
    check(bugle_buffer_create(&route));
    if (ring->self.rank != 0)
        check(bugle_rml_recv_buffer(ring->b, from_previous, route, 0, FOREVER, NULL));
    check(bugle_pack_uint32(route, ring->self.rank));
    check(bugle_rml_send_buffer(ring->b, ring->next, TAG_ROUTE, route, FOREVER));
    if (ring->self.rank == 0) {
        check(bugle_rml_recv_buffer(ring->b, from_previous, route, 0, FOREVER, NULL));
        printf("A message went round the ring: ");
        for (uint32_t rank; bugle_unpack_uint32(route, &rank) == 0;)
            printf("%u > ", rank);
        printf("0\n");
    }
    bugle_buffer_destroy(route);
}

/* Iovecs carry plain bytes. */
static void count_hops(const struct ring *ring)
{
    bugle_match_t from_previous = {.from = ring->previous, .tag = TAG_COUNTER};
    unsigned hops = 0;
    struct iovec counter = {&hops, sizeof hops};
    double began = microseconds();
    for (int lap = 0; lap < LAPS; lap++) {
        if (ring->self.rank != 0)
            check(bugle_rml_recv(ring->b, from_previous, &counter, 1, 0, FOREVER, NULL));
        hops++;
        check(bugle_rml_send(ring->b, ring->next, TAG_COUNTER, &counter, 1, FOREVER));
        if (ring->self.rank == 0)
            check(bugle_rml_recv(ring->b, from_previous, &counter, 1, 0, FOREVER, NULL));
    }
    if (ring->self.rank == 0)
        printf("%d more laps made %u hops, of %.0f microseconds each\n", LAPS, hops,
               (microseconds() - began) / hops);
}

int main(void)
{
    struct ring ring;
    check(bugle_open(&ring.b, 0));
    uint32_t size = bugle_size(ring.b);
    ring.self = bugle_self(ring.b);
    ring.previous = (bugle_name_t){ring.self.job, (ring.self.rank + size - 1) % size};
    ring.next = (bugle_name_t){ring.self.job, (ring.self.rank + 1) % size};
    trace_route(&ring);
    count_hops(&ring);
    check(bugle_close(ring.b));
    return EXIT_SUCCESS;
}
