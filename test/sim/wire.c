/* TCP connections: frames arrive in order, after a delay, and wait while a host drops packets. */
#include "test/sim/sim.h"

/* A frame, or if it is empty the end of the connection. */
struct packet {
    struct list place;
    uint64_t due;
    size_t length;
    uint8_t bytes[];
};

/* One end of a connection, with what is on its way there. */
struct wire {
    struct list place;
    struct host *host;
    struct wire *other; /* NULL once that is closed, or the connection is reset */
    struct host *peer;
    struct link *link; /* NULL until the child's hello has come */
    struct timer arrival;
    struct list packets;
    size_t queued_bytes;
    uint64_t last_due;
};

static struct list wires;

static uint64_t blocked_until(const struct host *from, const struct host *to)
{
    return MAX(from->mute, to->deaf);
}

bool can_exchange(const struct host *a, const struct host *b)
{
    return MAX(blocked_until(a, b), blocked_until(b, a)) <= sim.now;
}

uint64_t wire_delay(const struct host *a, const struct host *b)
{
    uint64_t slow = MAX(a->slow, b->slow);
    return between(sim.latency / 4, sim.latency) + (slow > sim.now ? spread(slow - sim.now) : 0);
}

static struct packet *enqueue(struct wire *wire, size_t length)
{
    struct packet *packet = own_malloc(sizeof *packet + length);
    uint64_t earliest = sim.now + wire_delay(wire->peer, wire->host);
    wire->last_due = MAX(wire->last_due, earliest) + length / sim.bytes_per_us;
    *packet = (struct packet){.due = wire->last_due, .length = length};
    list_append(&wire->packets, &packet->place);
    wire->queued_bytes += length;
    timer_ensure(&wire->arrival, packet->due - sim.now);
    return packet;
}

void wire_send(void *arg, const uint8_t *head, size_t head_length, const uint8_t *body,
               size_t body_length)
{
    struct wire *wire = arg;
    if (!wire->other)
        return;
    struct packet *packet = enqueue(wire->other, head_length + body_length);
    if (head_length)
        memcpy(packet->bytes, head, head_length);
    if (body_length)
        memcpy(packet->bytes + head_length, body, body_length);
    check_frame(wire->peer, packet->bytes, packet->length);
}

size_t wire_backlog(void *arg)
{
    const struct wire *wire = arg;
    size_t queued = wire->other ? wire->other->queued_bytes : 0;
    return queued - MIN(queued, sim.socket_bytes);
}

static void drop_beyond(struct wire *wire, size_t kept_bytes)
{
    size_t seen = 0;
    LIST_EACH (packet, &wire->packets, struct packet, place) {
        seen += packet->length;
        if (seen < kept_bytes)
            continue;
        wire->queued_bytes -= packet->length;
        list_remove(&packet->place);
        own_free(packet);
    }
}

/* The far end gets what the kernel had taken, or less, and then learns that it is alone. */
static void cut(struct wire *far)
{
    drop_beyond(far, between(0, MIN(far->queued_bytes * 2, sim.socket_bytes)));
    enqueue(far, 0);
    far->other = NULL;
}

static void close_wire(struct wire *wire)
{
    if (wire->other)
        cut(wire->other);
    drop_beyond(wire, 0);
    timer_cancel(&wire->arrival);
    list_remove(&wire->place);
    own_free(wire);
}

void wire_hang_up(void *arg)
{
    struct wire *wire = arg;
    TRACE("%s hangs up on %s", wire->host->name, wire->peer->name);
    if (wire->peer < wire->host)
        dial_parent(wire->host);
    close_wire(wire);
}

static void add_link(struct wire *wire, const struct hello *hello)
{
    TRACE("%s links to %s", wire->host->name, wire->peer->name);
    struct link *link = node_add_link(wire->host->node, wire, hello);
    if (link)
        wire->link = link;
}

static void take_packet(struct wire *wire, const struct packet *packet)
{
    struct hello hello;
    struct frame frame;
    if (verbose && frame_load(&frame, packet->bytes, packet->length))
        TRACE("%s > %s: %s of %u.%d to %u.%d, by n%u for n%u: offset %zu, length %zu, limit %zu, "
              "flags %u",
              wire->peer->name, wire->host->name, frame.type == FRAME_ACK ? "ack" : "data",
              NAME(frame.from), NAME(frame.to), frame.origin, range_first(frame.ranges, 0),
              (size_t)frame.offset, frame.length, (size_t)frame.limit, frame.flags);
    if (wire->link && packet->length)
        REQUIRE(link_input(wire->link, packet->bytes, packet->length), "a frame is malformed");
    else if (wire->link)
        link_close(wire->link);
    else if (hello_load(&hello, packet->bytes, packet->length))
        add_link(wire, &hello);
    else
        close_wire(wire);
}

static void on_arrival(struct timer *timer)
{
    struct wire *wire = OWNER(timer, struct wire, arrival);
    uint64_t blocked = blocked_until(wire->peer, wire->host);
    if (blocked > sim.now) {
        timer_set(timer, blocked - sim.now + spread(SECOND)); /* TCP has backed off */
        return;
    }
    if (wire->other && wire_backlog(wire->other))
        timer_ensure(&wire->peer->turn, 0);
    struct packet *packet = LIST_TAKE(&wire->packets, struct packet, place);
    const struct packet *next = LIST_PEEK(&wire->packets, struct packet, place);
    wire->queued_bytes -= packet->length;
    if (next)
        timer_set(timer, MAX(next->due, sim.now) - sim.now);
    take_packet(wire, packet);
    own_free(packet);
}

static struct wire *create_wire(struct host *host, struct host *peer)
{
    struct wire *wire = own_malloc(sizeof *wire);
    *wire =
        (struct wire){.host = host, .peer = peer, .arrival = {.fire = on_arrival, .host = host}};
    list_init(&wire->packets);
    list_append(&wires, &wire->place);
    return wire;
}

void wires_create(void)
{
    list_init(&wires);
}

void wires_connect(struct host *child, struct host *parent)
{
    struct wire *up = create_wire(child, parent), *down = create_wire(parent, child);
    uint8_t hello[HELLO_BYTES];
    up->other = down;
    down->other = up;
    hello_store(hello, &(struct hello){PROTOCOL_VERSION, child->number, ++child->attempt});
    wire_send(up, hello, sizeof hello, NULL, 0);
    add_link(up, &(struct hello){PROTOCOL_VERSION, parent->number, 0});
}

void wires_reset(struct host *child)
{
    LIST_EACH (wire, &wires, struct wire, place)
        if (wire->host == child && wire->peer < child && wire->other) {
            cut(wire->other);
            cut(wire);
        }
}

void wires_close_all(const struct host *host)
{
    LIST_EACH (wire, &wires, struct wire, place)
        if (wire->host == host)
            close_wire(wire);
}
