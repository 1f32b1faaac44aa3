/* Serves PMI to the ranks on their PMI_FD. A barrier is a fence among the job's shepherds. */
#ifndef DAEMON_SHEPHERD_WIREUP_H
#define DAEMON_SHEPHERD_WIREUP_H

#include "daemon/shepherd/shepherd.h"

struct wireup_server *wireup_server_create(struct shepherd *shepherd);
void wireup_server_destroy(struct wireup_server *server);

/* Takes over this end of the rank's socket. */
void wireup_add(struct wireup_server *server, uint32_t index, int socket);
/* Takes what the rank wrote last, which may be an abort. */
void wireup_drain(struct wireup_server *server, uint32_t index);
void wireup_rank_ended(struct wireup_server *server, uint32_t index);
/* After each turn of the loop, since any call of the library may have read a fence's result. */
void wireup_advance(struct wireup_server *server);

#endif
