/* A node is one daemon's share of the protocol, with no I/O and no clock. Its host, which is
 * bugled or the simulator, hands it bytes and the time, and carries out what it asks through
 * `struct node_io`. Input only queues work: after a batch of it, the host calls node_flush. */
#ifndef RML_NODE_NODE_H
#define RML_NODE_NODE_H

#include "rml/frame.h"

struct node;
struct link;     /* to a neighbouring daemon */
struct endpoint; /* a name that this daemon hosts */

enum { TOKEN_BYTES = 16 };

enum node_end {
    NODE_STOPPED,   /* the whole instance is ending, and the children have been told */
    NODE_DISMISSED, /* it has been drained */
    NODE_EXPELLED,  /* the root has declared this daemon lost */
    NODE_CUT_OFF    /* the root has been out of reach for the whole grace */
};

/* A `wire` is the host's side of a link, and a `port` its side of an attached client. Only `evict`
 * may call back into the node. */
struct node_io {
    void (*send)(void *wire, const uint8_t *head, size_t head_length, const uint8_t *body,
                 size_t body_length);
    /* How much of what was sent still waits in the host. */
    size_t (*backlog)(void *wire);
    /* The node has forgotten the link. Close it once what was sent has had its chance to leave. */
    void (*hang_up)(void *wire);

    /* Room in the client's ring. After returning NULL, call endpoint_resume when there is more. */
    uint8_t *(*reserve)(void *port, size_t length);
    void (*commit)(void *port, size_t length, bool wake);
    /* The most that each client may now have unacknowledged toward any one peer. */
    void (*set_window)(void *host, uint32_t bytes);
    /* Answers node_enrol. The host attaches the client to the endpoint after this returns, or, if
     * the client has left, returns false. */
    bool (*enrolled)(void *host, uint64_t ticket, struct endpoint *endpoint);
    /* The client's rank has ended. Pass on what is left in its ring, then call endpoint_detach. */
    void (*evict)(void *port);

    /* Returns 0, or fails with a text. The host calls node_shepherd_ended later. */
    int (*start_shepherd)(void *host, bugle_name_t name, const uint8_t *token);
    /* Tells the job's shepherd to end its ranks. */
    void (*stop_shepherd)(void *host, uint32_t job);

    /* Dials a suspect daemon, to learn whether it refuses. The host calls node_knocked later. */
    void (*knock)(void *host, uint32_t daemon, const char *addresses);
    /* At the root: writes what a new daemon must be given, listening first if it did not, and
     * returns the addresses. Or fails with NULL. */
    const char *(*invite)(void *host, bool on_loopback, struct writer *invitation);
    void (*joined)(void *host);
    void (*end)(void *host, enum node_end why);
    void (*random)(void *host, void *bytes, size_t length);
    void (*warn)(void *host, const char *text);
};

/* The strings must outlast the node. */
struct node_config {
    uint32_t daemon, radix, slots, pid;
    const char *host;
    const char *addresses; /* where the daemon listens, separated by spaces */
    size_t budget_bytes;
    uint64_t grace_ms;
};

struct node *node_create(const struct node_config *config, const struct node_io *io, void *host);
/* Calls nothing in the host. */
void node_destroy(struct node *node);

/* Does all the work that input has made possible, as far as links and rings have room. */
void node_flush(struct node *node);
/* Whether node_flush has something to send that only a link's backlog held up. */
bool node_can_send(const struct node *node);

/* Lets time pass. The next tick is due within node_tick_ms, which any flush may shorten. Time
 * beyond that, such as a suspension, does not count. */
void node_tick(struct node *node, uint64_t elapsed_ms);
uint64_t node_tick_ms(const struct node *node);

/* Ends this daemon and those below it. */
void node_stop(struct node *node);

/* Takes a link whose peer has proved who it is. Returns NULL, having hung up, if it is unwanted. */
struct link *node_add_link(struct node *node, void *wire, const struct hello *peer);
/* Whether a child would find the root through this daemon. */
bool node_takes_children(const struct node *node);
bool node_has_children(const struct node *node);
/* One whole frame. Returns false if it is malformed. */
bool link_input(struct link *link, const uint8_t *frame, size_t length);
/* The host has lost the link. The node hangs up. */
void link_close(struct link *link);
void node_knocked(struct node *node, uint32_t daemon, bool refused);

/* Asks the root to make a job of one for a process that has no name. */
void node_enrol(struct node *node, uint64_t ticket);
/* The endpoint that a token opens, or NULL with the reason in bugle_last_error. */
struct endpoint *node_claim(struct node *node, bugle_name_t name, const uint8_t *token);
void node_shepherd_ended(struct node *node, uint32_t job_number, int wait_status);

struct identity {
    bugle_name_t name;
    uint32_t job_size, window_bytes;
    uint32_t inherited; /* how many NOTICE_INHERITED the client must read before it sends */
};

struct identity endpoint_attach(struct endpoint *endpoint, void *port);
/* The endpoint must not be used afterwards. */
void endpoint_detach(struct endpoint *endpoint);
/* Takes whole records from the client's ring, whose bytes may change under it. Returns false if the
 * client has broken the protocol. */
bool endpoint_input(struct endpoint *endpoint, const uint8_t *records, size_t length);
void endpoint_resume(struct endpoint *endpoint);

#endif
