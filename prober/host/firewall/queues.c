#include "prober/host/firewall/queues.h"

#include "prober/base/file.h"

#include <linux/netlink.h>
#include <unistd.h>

enum {
    MOST_COLUMNS = 10,
    /* libnl makes a socket's port from the pid in the low bits. */
    PID_BITS = 0x3fffff,
};

typedef struct Row {
    uint64_t columns[MOST_COLUMNS];
} Row;

typedef ARRAY(Row) Rows;

/* A column that is no decimal number reads as 0. */
static Rows parse_rows(const char *text) {
    Rows rows = {};
    AUTO_CLEAR(lines_clear) Lines lines = lines_split(text, "\n");
    FOREACH (line, &lines) {
        AUTO_CLEAR(lines_clear) Lines words = lines_split(*line, " ");
        Row *row = ARRAY_ADD(&rows);
        for (size_t i = 0; i < words.count && i < MOST_COLUMNS; i++)
            row->columns[i] = (uint64_t)strtoll(words.items[i], nullptr, 10);
    }
    return rows;
}

void queues_parse(const char *text, Queues *queues) {
    enum {
        NUMBER,
        READER,
        WAITING,
        FULL = 5,
        UNREAD,
        SEQUENCE
    };
    Rows rows = parse_rows(text);
    FOREACH (row, &rows) {
        const uint64_t *column = row->columns;
        *ARRAY_ADD(queues) = (Queue){.number = (unsigned)column[NUMBER],
                                     .reader = (uint32_t)column[READER],
                                     .waiting = (unsigned)column[WAITING],
                                     .overflow = (unsigned)(column[FULL] + column[UNREAD]),
                                     .entered = (uint32_t)column[SEQUENCE]};
    }
    free(rows.items);
}

int queues_read(Queues *queues) {
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    int result =
        file_read("/proc/self/net/netfilter/nfnetlink_queue", FILE_LIMIT, &content, nullptr);
    if (result == 0)
        queues_parse(content.data, queues);
    return result == -ENOENT ? 0 : result;
}

unsigned queues_sum(const Queues *queues, const Action *action, Queue *sum) {
    unsigned read = 0;
    *sum = (Queue){.number = action->queue};
    FOREACH (queue, queues) {
        if (queue->number != action->queue && queue->number - action->queue >= action->queue_count)
            continue;
        read++;
        sum->reader = queue->reader;
        sum->waiting += queue->waiting;
        sum->overflow += queue->overflow;
        sum->entered += queue->entered;
    }
    return read;
}

/* With a port of 0, finds any other program's. Returns 1, 0 or a negative errno. */
static int find_socket(uint32_t port, uint64_t *inode) {
    enum {
        FAMILY = 1,
        PORT,
        INODE = 9
    };
    AUTO_CLEAR(buffer_clear) Buffer content = {};
    int result = file_read("/proc/self/net/netlink", FILE_LIMIT, &content, nullptr);
    if (result < 0)
        return result;
    Rows rows = parse_rows(content.data);
    FOREACH (row, &rows) {
        uint32_t own = (uint32_t)row->columns[PORT];
        bool foreign = own && (own & PID_BITS) != (uint32_t)getpid();
        if (row->columns[FAMILY] == NETLINK_NETFILTER && (port ? own == port : foreign)) {
            *inode = row->columns[INODE];
            result = 1;
        }
    }
    free(rows.items);
    return result;
}

uint64_t queue_reader_inode(uint32_t port) {
    uint64_t inode = 0;
    return port && find_socket(port, &inode) > 0 ? inode : 0;
}

bool queue_readers_possible(void) {
    return find_socket(0, &(uint64_t){0}) != 0;
}
