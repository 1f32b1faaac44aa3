/* PMI_process_mapping: a job's layout as MPICH reads it, such as "(vector,(0,2,4))". */
#ifndef DAEMON_SHEPHERD_PMI_MAPPING_H
#define DAEMON_SHEPHERD_PMI_MAPPING_H

#include "rml/layout.h"

/* Returns text to free(), or NULL if it would not be shorter than `room`. */
char *pmi_mapping(const struct layout *layout, size_t room);

#endif
