/* The NFQUEUEs that some program reads, and who that is. */
#pragma once

#include "prober/host/firewall/rule.h"

typedef struct Queue {
    unsigned number;
    uint32_t reader;   /* its netlink port */
    unsigned waiting;  /* packets without a verdict yet */
    unsigned overflow; /* packets lost because the reader fell behind */
    uint32_t entered;  /* counts up, and wraps */
} Queue;

typedef ARRAY(Queue) Queues;

/* Takes root. Returns 0 or a negative errno. */
int queues_read(Queues *queues);
/* From the text of /proc/net/netfilter/nfnetlink_queue. */
void queues_parse(const char *text, Queues *queues);
/* Adds up the queues over which the action spreads packets. Returns how many have a reader. */
unsigned queues_sum(const Queues *queues, const Action *action, Queue *sum);

/* The inode of the netfilter netlink socket with this port, or 0. */
uint64_t queue_reader_inode(uint32_t port);
/* False only if no other program has such a socket, so that no queue can have a reader. This needs
 * no privilege. */
bool queue_readers_possible(void);
