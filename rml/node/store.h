/* The values that a job's ranks have put, as of its last fence. Each of its daemons has them all.
 */
#ifndef RML_NODE_STORE_H
#define RML_NODE_STORE_H

#include "rml/node/message.h"

struct store *store_create(void);
void store_destroy(struct store *store);

/* `puts` is a key and a value, any number of times. */
bool store_is_sound(struct reader puts);
void store_add(struct store *store, uint32_t rank, struct reader puts);

message_handler store_take_get, store_take_keys;

#endif
