/* A root and one child, with a job across both, take a script of arbitrary ring records, control
 * messages and link frames, among the events that a host can cause. Nothing may crash or leak, and
 * all that a node sends must be well framed. */
#include "test/fuzz/fuzz.h"

#include "rml/node/job.h"
#include "util/error.h"

enum { HOSTS = 2, PORTS = 8, JOB = 2, JOB_RANKS = 4, SHORT_BYTES = 64 };

struct port {
    struct endpoint *endpoint;
    bool full;
};

struct host {
    struct node *node;
    struct link *link;
    struct writer sent;
};

static struct host hosts[HOSTS];
static struct port ports[PORTS];
static uint8_t ring[NOTE_HEAD_BYTES + RUN_MAX_BYTES];

/* ---- The host's side ---- */

static void on_send(void *wire, const uint8_t *head, size_t head_length, const uint8_t *body,
                    size_t body_length)
{
    struct host *host = wire;
    assert(header_span(load32(head_length ? head : body)) == head_length + body_length);
    write_raw(&host->sent, head, head_length);
    write_raw(&host->sent, body, body_length);
}

static size_t on_backlog(void *wire UNUSED)
{
    return 0;
}

static void on_hang_up(void *wire)
{
    ((struct host *)wire)->link = NULL;
}

static uint8_t *on_reserve(void *port, size_t length)
{
    assert(length <= sizeof ring);
    return ((struct port *)port)->full ? NULL : ring;
}

static void on_commit(void *port UNUSED, size_t length, bool wake UNUSED)
{
    assert(header_span(load32(ring)) == length);
}

static void on_evict(void *arg)
{
    struct port *port = arg;
    struct endpoint *endpoint = port->endpoint;
    port->endpoint = NULL;
    if (endpoint)
        endpoint_detach(endpoint);
}

static bool attach(struct endpoint *endpoint)
{
    for (struct port *port = ports; endpoint && port < ports + PORTS; port++)
        if (!port->endpoint) {
            *port = (struct port){.endpoint = endpoint};
            endpoint_attach(endpoint, port);
            return true;
        }
    return false;
}

static bool on_enrolled(void *host UNUSED, uint64_t ticket UNUSED, struct endpoint *endpoint)
{
    return attach(endpoint);
}

static int on_shepherd(void *host UNUSED, bugle_name_t name, const uint8_t *token UNUSED)
{
    return name.job % 4 ? 0 : fail(BUGLE_ESYSTEM, "no shepherd");
}

static const char *on_invite(void *host UNUSED, bool on_loopback, struct writer *terms UNUSED)
{
    return on_loopback ? "address" : NULL;
}

static void on_random(void *host UNUSED, void *bytes, size_t length)
{
    memset(bytes, 0, length);
}

static void ignore(void *host UNUSED)
{
}

static void ignore_number(void *host UNUSED, uint32_t number UNUSED)
{
}

static void ignore_knock(void *host UNUSED, uint32_t daemon UNUSED, const char *addresses UNUSED)
{
}

static void ignore_end(void *host UNUSED, enum node_end why UNUSED)
{
}

static void ignore_text(void *host UNUSED, const char *text UNUSED)
{
}

static const struct node_io io = {.send = on_send,
                                  .backlog = on_backlog,
                                  .hang_up = on_hang_up,
                                  .reserve = on_reserve,
                                  .commit = on_commit,
                                  .set_window = ignore_number,
                                  .enrolled = on_enrolled,
                                  .evict = on_evict,
                                  .start_shepherd = on_shepherd,
                                  .stop_shepherd = ignore_number,
                                  .knock = ignore_knock,
                                  .invite = on_invite,
                                  .joined = ignore,
                                  .end = ignore_end,
                                  .random = on_random,
                                  .warn = ignore_text};

static void give_frame(struct host *host, const uint8_t *frame, size_t length)
{
    if (host->link && !link_input(host->link, frame, length))
        link_close(host->link);
}

/* Flushes, and carries frames across until there are none. */
static void settle(void)
{
    for (size_t i = 0, idle = 0; idle < HOSTS; i = !i) {
        node_flush(hosts[i].node);
        struct writer *sent = &hosts[i].sent;
        idle = sent->length ? 0 : idle + 1;
        for (size_t at = 0; at < sent->length; at += header_span(load32(sent->bytes + at)))
            give_frame(&hosts[!i], sent->bytes + at, header_span(load32(sent->bytes + at)));
        sent->length = 0;
    }
}

static void connect_hosts(uint64_t attempt)
{
    for (uint32_t i = 0; i < HOSTS; i++) {
        struct hello peer = {PROTOCOL_VERSION, !i, attempt};
        if (hosts[i].link)
            link_close(hosts[i].link);
        hosts[i].link = node_add_link(hosts[i].node, &hosts[i], &peer);
    }
}

/* ---- The script ---- */

static uint8_t take_byte(struct reader *script)
{
    const uint8_t *byte = read_raw(script, 1);
    return byte ? *byte : 0;
}

static struct reader take_bytes(struct reader *script)
{
    size_t length = take_byte(script);
    length = MIN(length, script->left);
    return reader_of(read_raw(script, length), length);
}

/* Mostly a name that exists, or nearly. */
static bugle_name_t take_name(struct reader *script)
{
    static const uint32_t jobs[] = {DAEMON_JOB,         1,      JOB, JOB + 1, JOB + 2, SHEPHERD_BIT,
                                    JOB | SHEPHERD_BIT, ANY_JOB};
    static const uint32_t ranks[] = {0, 1, 2, 3, 4, MAX_DAEMONS, BUGLE_ALL_RANKS, BUGLE_ANY_RANK};
    uint8_t byte = take_byte(script);
    return (bugle_name_t){jobs[byte % 8], ranks[byte / 8 % 8]};
}

/* Fields of the usual types get further into a handler than mere bytes do. */
static void take_body(struct reader *script, struct writer *body)
{
    for (uint8_t field; (field = take_byte(script)) % 8;) {
        struct reader bytes = field % 8 == 1 ? take_bytes(script) : reader_of(NULL, 0);
        write_raw(body, bytes.next, bytes.left);
        if (field % 8 == 2)
            write_name(body, take_name(script));
        else if (field % 8 == 3)
            write_string(body, (const char *[]){"", "a", "b", "localhost"}[field / 8 % 4]);
        else if (field % 8 == 4)
            write_u64(body, field / 8);
        else if (field % 8 > 4)
            write_int(body, field / 8 - 2);
    }
}

/* The copy is exact, so that a read past its end is caught. */
static void give_records(struct port *port, const uint8_t *records, size_t length)
{
    if (!port->endpoint || !length)
        return;
    uint8_t *copy = memcpy(must(malloc(length)), records, length);
    if (!endpoint_input(port->endpoint, copy, length))
        on_evict(port);
    free(copy);
}

/* Empties the writer. */
static void give_message(struct port *port, bugle_name_t to, uint64_t tag, struct writer *body)
{
    uint8_t records[NOTE_BYTES + RECORD_MAX_BYTES];
    struct fragment fragment = fragment_at(tag, 0, body->length, 0);
    note_store(records, &(struct note){.type = ORDER_TO, .peer = to});
    uint8_t *payload = fragment_store_head(records + NOTE_BYTES, &fragment);
    if (fragment.length)
        memcpy(payload, body->bytes, fragment.length);
    give_records(port, records, (size_t)(payload - records) + fragment.length);
    writer_free(body);
}

static void claim(struct host *host, bugle_name_t name)
{
    attach(node_claim(host->node, name, (uint8_t[TOKEN_BYTES]){0}));
}

static void act_as_client(struct reader *script, unsigned action, struct port *port)
{
    struct writer body = {0};
    if (action == 0) {
        struct reader bytes = take_bytes(script);
        give_records(port, bytes.next, bytes.left);
    } else if (action == 1) {
        struct note order = {.type = ORDER_TO + take_byte(script) % 8};
        order.peer = take_name(script);
        order.first = take_byte(script);
        write_note(&body, &order);
        give_records(port, body.bytes, body.length);
    } else if (action == 2) {
        uint8_t kind = take_byte(script);
        write_u64(&body, 1);
        take_body(script, &body);
        give_message(port, daemon_name(kind / CONTROL_KINDS), kind % CONTROL_KINDS, &body);
    } else if (action == 3) {
        body.length = (size_t)take_byte(script) * SHORT_BYTES;
        body.bytes = must(calloc(body.length + 1, 1));
        give_message(port, take_name(script), REQUEST_PING, &body);
    } else if (action == 4 && port->endpoint) {
        port->full = !port->full;
        endpoint_resume(port->endpoint);
    } else if (action == 5) {
        on_evict(port);
    }
    writer_free(&body);
}

static void act_as_host(struct reader *script, unsigned action, struct host *host)
{
    struct writer body = {0};
    if (action == 0) {
        struct reader bytes = take_bytes(script);
        give_frame(host, bytes.next, bytes.left);
    } else if (action == 1) {
        uint8_t kind = take_byte(script);
        take_body(script, &body);
        message_send(host->node, kind / CONTROL_KINDS, kind % CONTROL_KINDS, &body);
    } else if (action == 2) {
        node_tick(host->node, (uint64_t)take_byte(script) * 4);
    } else if (action == 3) {
        claim(host, take_name(script));
    } else if (action == 4) {
        node_enrol(host->node, 1);
    } else if (action == 5) {
        node_shepherd_ended(host->node, JOB + take_byte(script) % 2, 0);
    } else if (action == 6) {
        connect_hosts(take_byte(script));
    } else if (action == 7) {
        node_knocked(hosts[ROOT_DAEMON].node, 1, true);
    } else if (host->link) {
        link_close(host->link);
    }
}

static void start(void)
{
    memset(ports, 0, sizeof ports);
    for (uint32_t i = 0; i < HOSTS; i++) {
        struct node_config config = {.daemon = i,
                                     .radix = 2,
                                     .slots = JOB_RANKS / HOSTS,
                                     .host = i ? "b" : "a",
                                     .addresses = "",
                                     .budget_bytes = 128 * KIB,
                                     .grace_ms = 1000};
        hosts[i] = (struct host){.node = node_create(&config, &io, &hosts[i])};
    }
    connect_hosts(1);
    node_enrol(hosts[ROOT_DAEMON].node, 1);
    settle();
    struct writer submission = {0};
    write_u64(&submission, 1);
    write_string(&submission, "a");
    write_u32(&submission, JOB_KEEP_GOING);
    write_u32(&submission, JOB_RANKS);
    write_u32(&submission, 0);
    give_message(&ports[0], daemon_name(ROOT_DAEMON), REQUEST_SUBMIT, &submission);
    settle();
    for (uint32_t i = 0; i < HOSTS; i++)
        claim(&hosts[i], (bugle_name_t){JOB | SHEPHERD_BIT, i});
    for (uint32_t i = 0; i < JOB_RANKS; i++)
        claim(&hosts[i / HOSTS], (bugle_name_t){JOB, i});
    assert(ports[HOSTS + JOB_RANKS].endpoint);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    enum { CLIENT_ACTIONS = 6, ACTIONS = 15, BATCHED = 0x80 };
    struct reader script = reader_of(bytes, length);
    start();
    while (script.left && !script.failed) {
        unsigned action = take_byte(&script) % ACTIONS, who = take_byte(&script);
        if (action < CLIENT_ACTIONS)
            act_as_client(&script, action, &ports[who % PORTS]);
        else
            act_as_host(&script, action - CLIENT_ACTIONS, &hosts[who % HOSTS]);
        if (!(who & BATCHED))
            settle();
    }
    for (struct host *host = hosts; host < hosts + HOSTS; host++) {
        node_destroy(host->node);
        writer_free(&host->sent);
    }
    return 0;
}
