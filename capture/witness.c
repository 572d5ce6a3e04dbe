#include "capture/witness.h"

#include "capture/tap.h"
#include "capture/testimony.h"
#include "capture/transcript.h"

#include <sys/param.h>
#include <sys/queue.h>

enum {
    FILES = 2,
    FILE_SIZE = 32 << 20,
};

/* Verdicts need only the packets that open and close connections, which are few on a busy node. */
static const TapOptions signals_only = {
    .filter = "icmp or icmp6 or tcp[tcpflags] & 7 != 0 or (ip6[6] == 6 and ip6[53] & 7 != 0)",
    .snap_length = 224,
    .buffer_size = 1 << 20,
    .immediate = true,
};

/* A server's whole flight can be one offloaded frame. */
static const TapOptions everything = {
    .filter = "icmp or icmp6 or tcp",
    .snap_length = 8000,
    .buffer_size = 32 << 20,
    .immediate = true,
};

/* One round. */
typedef struct Sitting {
    Inspector inspector;
    Witness *witness;
    LIST_ENTRY(Sitting) others;
    bool watching;
    uint64_t dropped_before;
    char *unavailable;
    Ledger ledger;
    Transcript transcript;
    Map evidence; /* that it has finished */
} Sitting;

struct Witness {
    struct event_base *base;
    Tap *tap; /* open while a round has a suspect, or always */
    struct event *readable;
    bool always, broken;
    Recorder *recorder;
    uint64_t left_out;
    LIST_HEAD(, Sitting) sittings;
};

static bool offer(Witness *witness, const Frame *frame, const Packet *packet, bool infer) {
    Sitting *sitting;
    LIST_FOREACH (sitting, &witness->sittings, others) {
        End from;
        const Connection *connection =
            sitting->watching ? ledger_offer(&sitting->ledger, packet, infer, &from) : nullptr;
        if (connection && witness->recorder)
            transcript_add(&sitting->transcript, frame, packet, connection, from);
        if (connection)
            return true;
    }
    return false;
}

static void on_frame(const Frame *frame, void *user) {
    Packet packet;
    packet_decode(frame, &packet);
    if (!offer(user, frame, &packet, false) && packet_is_syn(&packet))
        offer(user, frame, &packet, true);
}

/* One batch holds all that fits the buffer. */
static void catch_up(Witness *witness) {
    if (witness->tap && !witness->broken &&
        tap_read(witness->tap, on_frame, witness, nullptr) < 0) {
        witness->broken = true;
        event_del(witness->readable);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *user) {
    catch_up(user);
}

static int open_tap(Witness *witness, const TapOptions *options, Error *error) {
    int result = witness->tap ? 0 : tap_open(options, &witness->tap, error);
    if (result < 0 || witness->readable)
        return result;
    witness->broken = false;
    witness->readable =
        event_new(witness->base, tap_fd(witness->tap), EV_READ | EV_PERSIST, on_readable, witness);
    event_add(witness->readable, nullptr);
    return 0;
}

static void close_tap(Witness *witness) {
    if (witness->readable)
        event_free(TAKE(witness->readable));
    tap_free(TAKE(witness->tap));
}

static void start_watching(Sitting *sitting) {
    Error error;
    if (sitting->watching || sitting->unavailable)
        return;
    if (open_tap(sitting->witness, &signals_only, &error) < 0) {
        sitting->unavailable = xstrdup(error.message);
        return;
    }
    sitting->watching = true;
    sitting->dropped_before = tap_dropped(sitting->witness->tap);
}

static usec_t on_begin(Inspector *inspector, const Probe *probe) {
    start_watching((Sitting *)inspector);
    return 0;
}

static void on_dialled(Inspector *inspector, const Attempt *attempt) {
    Sitting *sitting = (Sitting *)inspector;
    if (sitting->watching)
        ledger_enter(&sitting->ledger, attempt);
}

static void testify(const Sitting *sitting, Evidence *evidence) {
    Witness *witness = sitting->witness;
    WireFacts *wire = evidence->wire = NEW(WireFacts);
    if (!sitting->watching || witness->broken) {
        wire->unavailable =
            xstrdup(sitting->unavailable ? sitting->unavailable : "the capture broke off");
        return;
    }
    wire->lost = (unsigned)MIN(tap_dropped(witness->tap) - sitting->dropped_before, UINT_MAX);
    testimony_facts(&sitting->ledger, evidence, wire);
}

static void on_finish(Inspector *inspector, const Probes *probes) {
    Sitting *sitting = (Sitting *)inspector;
    catch_up(sitting->witness);
    FOREACH (probe, probes) {
        uintptr_t key = (uintptr_t)probe->evidence;
        if (sitting->watching)
            *map_slot(&sitting->evidence, &key, sizeof key) = sitting;
        if (probe->evidence->retries.count)
            testify(sitting, probe->evidence);
    }
}

static bool anyone_watches(const Witness *witness) {
    const Sitting *sitting;
    LIST_FOREACH (sitting, &witness->sittings, others)
        if (sitting->watching)
            return true;
    return witness->always;
}

static void write_up(Sitting *sitting) {
    Witness *witness = sitting->witness;
    catch_up(witness);
    transcript_write(&sitting->transcript, &sitting->ledger, witness->recorder);
    witness->left_out += sitting->transcript.left_out;
    /* A failure stays with the recorder until it is closed. */
    recorder_flush(witness->recorder, tap_dropped(witness->tap) + witness->left_out, nullptr);
}

static void on_free(Inspector *inspector) {
    Sitting *sitting = (Sitting *)inspector;
    if (sitting->witness->recorder)
        write_up(sitting);
    LIST_REMOVE(sitting, others);
    if (!anyone_watches(sitting->witness))
        close_tap(sitting->witness);
    transcript_clear(&sitting->transcript);
    ledger_clear(&sitting->ledger);
    map_clear(&sitting->evidence);
    free(sitting->unavailable);
    free(sitting);
}

Inspector *witness_inspector_new(Witness *witness) {
    Sitting *sitting = NEW(Sitting);
    sitting->inspector =
        (Inspector){.dialled = on_dialled, .begin = on_begin, .finish = on_finish, .free = on_free};
    sitting->witness = witness;
    LIST_INSERT_HEAD(&witness->sittings, sitting, others);
    if (witness->always)
        start_watching(sitting);
    return &sitting->inspector;
}

static Sitting *sitting_of(const Witness *witness, const Evidence *evidence) {
    uintptr_t key = (uintptr_t)evidence;
    Sitting *sitting;
    LIST_FOREACH (sitting, &witness->sittings, others)
        if (map_get(&sitting->evidence, &key, sizeof key))
            break;
    return sitting;
}

void witness_judged(Witness *witness, const Evidence *evidence, const Verdict *verdict,
                    Lines *ladder) {
    Sitting *sitting = sitting_of(witness, evidence);
    const Attempt *exhibit = sitting ? testimony_exhibit(&sitting->ledger, evidence) : nullptr;
    if (sitting && witness->recorder)
        transcript_claim(&sitting->transcript, &evidence->peer);
    if (!exhibit)
        return;
    const Connection *connection = ledger_find(&sitting->ledger, exhibit);
    if (witness->recorder)
        transcript_comment(&sitting->transcript, connection, exhibit, verdict);
    /* Without its data, only a connection that never stood can be drawn truly. */
    if (verdict->cause && attempt_failed(exhibit) &&
        (witness->always || exhibit->stage == STAGE_TCP))
        ladder_draw(&connection->flow->ladder, &connection->flow->icmp, ladder);
}

int witness_watch_all(Witness *witness, Error *error) {
    int result = open_tap(witness, &everything, error);
    witness->always = result == 0;
    return result;
}

static int start_recording(Witness *witness, const char *file, Error *error) {
    int result = witness_watch_all(witness, error);
    if (result < 0)
        return fail(error, -result, "cannot record %s: %s", file, error->message);
    RecorderOptions options = {
        .path = file, .link = tap_link(witness->tap), .files = FILES, .file_size = FILE_SIZE};
    return recorder_open(&options, &witness->recorder, error);
}

int witness_open(struct event_base *base, const char *file, Witness **opened, Error *error) {
    Witness *witness = NEW(Witness);
    witness->base = base;
    int result = file ? start_recording(witness, file, error) : 0;
    if (result < 0)
        witness_close(witness, nullptr);
    else
        *opened = witness;
    return result;
}

int witness_close(Witness *witness, Error *error) {
    if (!witness)
        return 0;
    int result = recorder_close(witness->recorder, error);
    close_tap(witness);
    free(witness);
    return result;
}
