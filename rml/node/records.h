/* The inside of the root's directory. directory.c keeps it, and questions.c answers from it. */
#ifndef RML_NODE_RECORDS_H
#define RML_NODE_RECORDS_H

#include "rml/layout.h"
#include "rml/node/directory.h"
#include "rml/node/registry.h"

enum stage { STAGE_RUNNING, STAGE_EXITED, STAGE_DRAINED };

struct record {
    struct table_entry entry;
    struct list in_order; /* among the jobs that have not ended, and then in the history */
    struct list of_owner; /* until the owner has the outcome */
    uint32_t number, flags;
    bugle_name_t owner;
    char *name;
    struct layout layout;
    uint32_t *daemons, daemon_count;
    uint8_t *stages;             /* of each daemon */
    uint32_t running, undrained; /* daemons */
    bool ending;                 /* its ranks have been told to */
    struct writer failure;       /* the first, as a wait's reply gives it */
    struct writer failures;      /* the rank and wait status of each */
    struct writer news; /* ranks that have ended, and the fence that each misses, to tell the job */
    struct list of_news;
    uint32_t announced;
    bool launched; /* rather than joined from outside */
    struct list names, waits;
};

struct owner {
    struct table_entry entry;
    struct list jobs;
};

struct directory {
    uint32_t last_number;
    struct table records, owners;
    struct list in_order, history, with_news;
    size_t history_count;
    struct registry *registry;
};

struct record *find_record(const struct node *node, uint32_t number);
/* The record of a job that has not exited, or NULL, having refused the request. */
struct record *find_running(struct node *node, const struct message *request, uint32_t number);
void refuse_for_no_job(struct node *node, const struct message *request, uint32_t number);

#endif
