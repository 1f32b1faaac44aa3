/* The grammar of one line of a host file, which is also that of --host:
 *
 *     [USER@]HOST[:SLOTS][,...] [SLOTS [QUEUE [PROCESSORS]]] [KEY=VALUE...] [# comment]
 *
 * Open MPI, Hydra, PBS, LSF and Grid Engine each write some part of that. */
#ifndef UTIL_HOSTLINE_H
#define UTIL_HOSTLINE_H

#include "util/hostlist.h"

/* The host's name may still hold ranges, and its strings last only for the call. */
typedef int hostline_visit(const struct host *host, void *context);

/* Visits each entry, and stops at the first error. It cuts up `line`. */
int hostline_parse(char *line, hostline_visit *visit, void *context);

#endif
