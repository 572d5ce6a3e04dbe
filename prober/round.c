#include "prober/round.h"

#include "prober/base/map.h"
#include "prober/certificate.h"
#include "prober/dial/gate.h"
#include "prober/experiment/followup.h"

#include <sys/resource.h>

/* The kernel gives up on a neighbour after 3 s, and sends the SYN again by then. */
constexpr usec_t SILENCE = 3500 * MILLISECOND;
/* Go's. */
constexpr usec_t HANDSHAKE = 10 * SECOND;
/* An apiserver without etcd answers /readyz after 4 s, and etcd 3.5 answers /health after 7. */
constexpr usec_t ANSWER = 7500 * MILLISECOND;
/* Go gives each nameserver 5 s. */
constexpr usec_t LOOKUP = 4700 * MILLISECOND;

enum {
    MOST_DESCRIPTORS = 16384,
    /* For the standard streams, the loop, nameservers, inspectors and the API's client. */
    SPARE_DESCRIPTORS = 24,
};

/* One of a job's attempts. */
typedef struct Runner {
    Ticket ticket;
    struct Job *job;
    Dial *dial;
    bool read_first;
} Runner;

/* The connections to one address, for all paths that dial it alike. */
typedef struct Job {
    Round *round;
    Probe probe;
    Evidence evidence;
    Inquiry *inquiry;
    bool investigated; /* whether it gets an inquiry has been decided */
    size_t unended;
    Runner runners[];
} Job;

typedef struct Target {
    Round *round;
    const Path *path;
    Probes probes;
} Target;

struct Round {
    RoundOptions options;
    Patience patience;
    Dialer dialer;
    Gate *gate;
    Resolver *resolver;
    Followup *followup;
    ARRAY(Target *) targets;
    ARRAY(Job *) jobs;
    Map target_by_path, job_by_dialling, private_by_external;
    size_t unresolved, open_jobs;
    struct event *idle;
};

bool round_busy(const Round *round) {
    return round->unresolved || round->open_jobs;
}

void round_progress(const Round *round, size_t *ended, size_t *all) {
    *ended = round->jobs.count - round->open_jobs;
    *all = round->jobs.count + round->unresolved;
}

static void check_idle(Round *round) {
    if (!round_busy(round))
        event_active(round->idle, EV_TIMEOUT, 0);
}

static void on_idle(evutil_socket_t fd, short what, void *user) {
    Round *round = user;
    if (!round_busy(round))
        round->options.idle(round->options.user);
}

static Attempt *attempt_of(const Runner *runner) {
    return &runner->job->evidence.attempts.items[runner - runner->job->runners];
}

static DialOrder dial_order(const Job *job) {
    return (DialOrder){
        .path = job->probe.path, .peer = job->evidence.peer, .patience = job->round->patience};
}

static void close_job(Job *job) {
    job->round->open_jobs--;
    check_idle(job->round);
}

static void end_runner(Runner *runner) {
    Job *job = runner->job;
    gate_leave(job->round->gate, &runner->ticket);
    if (--job->unended)
        return;
    if (job->inquiry)
        inquiry_wind_up(job->inquiry);
    else
        close_job(job);
}

static void on_inquiry(void *user, InquiryNews news) {
    Job *job = user;
    if (news == INQUIRY_CLOSED) {
        close_job(job);
        return;
    }
    for (size_t i = 0; i < job->evidence.attempts.count; i++)
        if (job->runners[i].dial) {
            dial_stop(TAKE(job->runners[i].dial), ENDING_TIMEOUT);
            end_runner(&job->runners[i]);
        }
}

static void follow_up(Job *job, const Attempt *trouble) {
    Round *round = job->round;
    const RoundOptions *options = &round->options;
    InquiryOrder order = {.dialer = &round->dialer,
                          .resolver = round->resolver,
                          .inspectors = &options->inspectors,
                          .probe = &job->probe,
                          .dial = dial_order(job),
                          .private_address = map_get(&round->private_by_external,
                                                     &job->evidence.peer, sizeof(Address)),
                          .tell = on_inquiry,
                          .user = job};
    if (!job->investigated && (!options->investigates ||
                               options->investigates(options->user, job->probe.path, trouble))) {
        job->probe.suspect = true;
        job->inquiry = followup_open(round->followup, &order, trouble);
        job->probe.suspect = job->inquiry;
    }
    job->investigated = true;
    if (job->inquiry)
        followup_pursue(round->followup, job->inquiry, &order, trouble);
}

/* Under TLS 1.3, a server's RST can overtake its alert about our certificate. */
static bool may_have_missed_alert(const Attempt *attempt) {
    return attempt->tls.certificate_requested && text_equal(attempt->tls.version, "TLSv1.3") &&
           !attempt->http.status &&
           (attempt->ending == ENDING_RESET || attempt->ending == ENDING_EOF);
}

static void on_ended(Runner *runner) {
    Job *job = runner->job;
    const RoundOptions *options = &job->round->options;
    Attempt *attempt = attempt_of(runner);
    runner->dial = nullptr;
    if (may_have_missed_alert(attempt) && !runner->read_first) {
        runner->read_first = true;
        attempt_clear(attempt);
        gate_leave(job->round->gate, &runner->ticket);
        gate_enter(job->round->gate, &runner->ticket, &job->evidence.peer);
        return;
    }
    bool answered =
        attempt->ending == ENDING_DONE && attempt->http.status && !attempt_distrusts(attempt);
    if (answered && options->answered)
        options->answered(options->user, job->probe.path, attempt);
    if (attempt_failed(attempt) && (!answered || proxy_used(&job->probe.path->proxy)))
        follow_up(job, attempt);
    end_runner(runner);
}

static void on_dial(void *user, DialNews news) {
    Runner *runner = user;
    if (news == DIAL_CONNECTED)
        gate_connected(runner->job->round->gate, &runner->ticket);
    else if (news == DIAL_SLOW)
        follow_up(runner->job, attempt_of(runner));
    else
        on_ended(runner);
}

static void admit(Ticket *ticket) {
    Runner *runner = (Runner *)ticket;
    DialOrder order = dial_order(runner->job);
    order.read_first = runner->read_first;
    runner->dial =
        dial_start(&runner->job->round->dialer, &order, attempt_of(runner), on_dial, runner);
}

/* `peer` is no address if the name did not resolve; there is then nothing to dial. Nor is there on
 * a `pod-dns` path, which ends with the look-up. */
static Job *job_new(Round *round, const Path *path, const Address *peer, const DnsFacts *dns) {
    size_t count = peer->family && path->kind != KIND_POD_DNS ? round->options.attempts : 0;
    Job *job = xcalloc(1, sizeof *job + count * sizeof(Runner));
    ARRAY_PUSH(&round->jobs, job);
    job->round = round;
    job->probe = (Probe){.path = path, .evidence = &job->evidence};
    job->evidence = (Evidence){.dns = dns_facts_copy(dns),
                               .peer = *peer,
                               .attempts = {xcalloc(count, sizeof(Attempt)), count, count}};
    if (path->credential && path->credential->chain)
        job->evidence.client = certificate_describe(sk_X509_value(path->credential->chain, 0));
    job->unended = count;
    round->open_jobs += count > 0;
    for (size_t i = 0; i < count; i++) {
        job->runners[i] = (Runner){.ticket.admit = admit, .job = job};
        gate_enter(round->gate, &job->runners[i].ticket, peer);
    }
    return job;
}

/* Equal for paths whose connections would be the same. */
static void describe_dialling(const Path *path, const Address *peer, Buffer *key) {
    const Url *url = &path->url, *proxy = &path->proxy.url;
    uintptr_t numbers[] = {(uintptr_t)path->credential, url->scheme, url->port, path->grpc_only,
                           path->kind == KIND_POD_DNS};
    const char *texts[] = {url->host,       url->path,   path_verified_name(path),
                           path->challenge, proxy->host, proxy->user};
    buffer_add(key, peer, sizeof *peer);
    buffer_add(key, numbers, sizeof numbers);
    FOREACH_STATIC (text, texts)
        buffer_add(key, *text ? *text : "", *text ? strlen(*text) + 1 : 1);
}

static void add_probe(Target *target, const Address *peer, const DnsFacts *dns) {
    Round *round = target->round;
    const Path *path = target->path;
    AUTO_CLEAR(buffer_clear) Buffer key = {};
    describe_dialling(path, peer, &key);
    void **slot = map_slot(&round->job_by_dialling, key.data, key.size);
    if (!*slot)
        *slot = job_new(round, path, peer, dns);
    ARRAY_PUSH(&target->probes, ((Probe){path, &((Job *)*slot)->evidence}));

    /* Any path to this node's own external address depends on the hairpin. */
    if (path->kind == KIND_SELF_EXTERNAL && !proxy_used(&path->proxy) &&
        !address_same_host(peer, &path->private_address))
        *map_slot(&round->private_by_external, peer, sizeof *peer) = (void *)&path->private_address;
}

static void on_resolved(void *user, const Addresses *addresses, const DnsFacts *dns) {
    Target *target = user;
    if (!addresses->count)
        add_probe(target, &(Address){}, dns);
    FOREACH (address, addresses) {
        Address peer = address_with_port(address, path_first_hop(target->path)->port);
        add_probe(target, &peer, dns);
    }
    target->round->unresolved--;
    check_idle(target->round);
}

void round_add(Round *round, const Path *path) {
    Target *target = NEW(Target);
    *target = (Target){.round = round, .path = path};
    ARRAY_PUSH(&round->targets, target);
    *map_slot(&round->target_by_path, &(uintptr_t){(uintptr_t)path}, sizeof(uintptr_t)) = target;
    round->unresolved++;
    resolver_find(round->resolver, path_first_hop(path)->host, on_resolved, target);
}

const Probes *round_probes(const Round *round, const Path *path) {
    uintptr_t key = (uintptr_t)path;
    return &((Target *)map_get(&round->target_by_path, &key, sizeof key))->probes;
}

static size_t descriptors_available(void) {
    struct rlimit limit = {};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t wanted = limit.rlim_max < MOST_DESCRIPTORS ? limit.rlim_max : MOST_DESCRIPTORS;
    if (limit.rlim_cur < wanted &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, limit.rlim_max}) < 0)
        wanted = limit.rlim_cur;
    return wanted > SPARE_DESCRIPTORS ? wanted - SPARE_DESCRIPTORS : 1;
}

static void on_dialled(void *user, const Attempt *attempt) {
    FOREACH (inspector, &((Round *)user)->options.inspectors)
        if ((*inspector)->dialled)
            (*inspector)->dialled(*inspector, attempt);
}

Round *round_new(struct event_base *base, const RoundOptions *options) {
    usec_t timeout = options->timeout;
    size_t descriptors = descriptors_available();
    size_t inquiries = descriptors / 3 / INQUIRY_DESCRIPTORS;
    inquiries = inquiries < MOST_INQUIRIES ? inquiries : MOST_INQUIRIES;

    Round *round = NEW(Round);
    round->options = *options;
    round->patience =
        timeout ? (Patience){timeout, timeout, timeout} : (Patience){SILENCE, HANDSHAKE, ANSWER};
    round->dialer = (Dialer){.base = base, .dialled = on_dialled, .user = round};
    round->gate = gate_new(base, descriptors - (inquiries + inquiries % 2) * INQUIRY_DESCRIPTORS);
    round->resolver = resolver_new(base, &options->names, timeout ? timeout : LOOKUP);
    round->followup = followup_new(inquiries);
    round->idle = evtimer_new(base, on_idle, round);
    check_idle(round);
    return round;
}

static void stop_everything(Round *round) {
    FOREACH (job, &round->jobs)
        for (size_t i = 0; i < (*job)->evidence.attempts.count; i++)
            if ((*job)->runners[i].dial)
                dial_stop(TAKE((*job)->runners[i].dial), ENDING_UNFINISHED);
    resolver_free(TAKE(round->resolver));
    event_del(round->idle);
}

void round_finish(Round *round) {
    FOREACH (target, &round->targets)
        if (!(*target)->probes.count)
            add_probe(*target, &(Address){}, &(DnsFacts){.outcome = DNS_UNFINISHED});
    stop_everything(round);
    gate_free(TAKE(round->gate));

    Probes dialled = {};
    FOREACH (job, &round->jobs)
        if ((*job)->evidence.attempts.count)
            ARRAY_PUSH(&dialled, (*job)->probe);
    followup_finish(round->followup, &dialled);
    FOREACH (inspector, &round->options.inspectors)
        if ((*inspector)->finish)
            (*inspector)->finish(*inspector, &dialled);
    ARRAY_CLEAR(&dialled);
}

void round_free(Round *round) {
    if (!round)
        return;
    stop_everything(round);
    gate_free(round->gate);
    followup_free(round->followup);
    FOREACH (inspector, &round->options.inspectors)
        if ((*inspector)->free)
            (*inspector)->free(*inspector);
    FOREACH (job, &round->jobs) {
        evidence_clear(&(*job)->evidence);
        free(*job);
    }
    FOREACH (target, &round->targets) {
        ARRAY_CLEAR(&(*target)->probes);
        free(*target);
    }
    ARRAY_CLEAR(&round->options.inspectors);
    ARRAY_CLEAR(&round->jobs);
    ARRAY_CLEAR(&round->targets);
    map_clear(&round->target_by_path);
    map_clear(&round->job_by_dialling);
    map_clear(&round->private_by_external);
    event_free(round->idle);
    free(round);
}
