/* A path: who dials what, how, and where whyconn learned of it. It owns all that it points to. */
#pragma once

#include "prober/credential.h"
#include "prober/proxy.h"

typedef enum PathKind {
    KIND_NODE_APISERVER,
    KIND_SERVICE_APISERVER,
    KIND_SELF_EXTERNAL,
    KIND_APISERVER_ETCD,
    KIND_ETCD_PEER,
    KIND_APISERVER_KUBELET,
    KIND_NODE_NODE,
    KIND_POD_POD,
    KIND_POD_DNS,
    KIND_CUSTOM,
    KIND_OBSERVED,
    KIND_COUNT,
} PathKind;

/* What should be at the far end. */
typedef enum Service {
    SERVICE_OTHER,
    SERVICE_APISERVER,
    SERVICE_ETCD,
    SERVICE_ETCD_PEER,
    SERVICE_KUBELET,
} Service;

typedef struct Path {
    PathKind kind;
    Service service;
    Url url;
    char *origin;    /* the file, process or option that named it */
    char *component; /* the program that dials it ("kubelet"), or null */

    Credential *credential; /* null: the system's roots and no identity */
    char *server_name;      /* the SNI and the name verified, where not the URL's host */
    Proxy proxy;
    bool grpc_only;             /* offer h2 and exchange its preface in place of a request */
    bool full_size;             /* pad the request so that it fills a segment */
    char *challenge, *response; /* tcp:// only: what to send, and what must come back */

    bool optional;   /* nothing depends on it, so it is at worst degraded */
    char *skipped;   /* why it is listed but not probed; the URL may then be empty */
    Lines unchecked; /* copied into its verdicts */

    /* Relations that the follow-up experiments use. */
    Address private_address; /* self-external: where this node's service really listens */
    char *balancer; /* url_endpoint of the balancer or Service IP that this one stands behind */
} Path;

typedef ARRAY(Path *) Paths;

/* An agent answers this header of a `full_size` request with one as long. */
#define PADDING_HEADER "X-Whyconn-Padding"
enum {
    MOST_PADDING = 9216 /* a jumbo frame */
};

/* Takes over `url`. */
Path *path_new(PathKind kind, Service service, Url url, const char *origin);
Path *path_copy(const Path *path);
void path_free(Path *path);
DEFINE_AUTO(Path, path_free)

/* The name that the server's certificate must carry. */
static inline const char *path_verified_name(const Path *path) {
    return path->server_name ? path->server_name : path->url.host;
}

/* The proxy, or else the target: where the TCP connection goes. */
static inline const Url *path_first_hop(const Path *path) {
    return proxy_used(&path->proxy) ? &path->proxy.url : &path->url;
}

const char *kind_name(PathKind kind);
/* Returns 0 or -EINVAL. */
int kind_parse(const char *name, PathKind *kind);
/* "the apiserver", "etcd", "the server" */
const char *service_title(Service service);
