#include "cli/roll.h"

#include "libclient/request.h"
#include "util/memory.h"

enum { MEMBER_LEAST_WIRE_BYTES = 30 };

int roll_fetch(bugle_t *b, int timeout_ms, struct roll *roll)
{
    *roll = (struct roll){0};
    int error = request_call(b, ROOT_DAEMON, REQUEST_STATUS, NULL, timeout_ms, &roll->reply);
    if (error)
        return error;
    struct reader reply = reader_of(roll->reply.bytes, roll->reply.length);
    roll->members = NEW_ARRAY(struct member, reply.left / MEMBER_LEAST_WIRE_BYTES);
    while (reply.left && !reply.failed) {
        struct member *member = &roll->members[roll->count++];
        member->daemon = read_u32(&reply);
        member->state = read_u32(&reply) % (MEMBER_LEFT + 1);
        member->parent = read_u32(&reply);
        member->pid = read_u32(&reply);
        member->slots = read_u32(&reply);
        member->host = read_string(&reply);
        member->addresses = read_string(&reply);
        roll->up += member->state == MEMBER_UP;
    }
    return 0;
}

void roll_clear(struct roll *roll)
{
    free(roll->members);
    writer_free(&roll->reply);
    *roll = (struct roll){0};
}
