/* This machine's public address, from its cloud's metadata service. */
#include "matrix/discover/state.h"

#define METADATA_URL "http://169.254.169.254"
constexpr usec_t PATIENCE = 2 * SECOND;

enum {
    REPLY_LIMIT = 4096
};

typedef struct Cloud {
    const char *name;
    const char *request, *header;
    /* Where a session token is fetched first, `header` goes with that request. */
    const char *token_request, *token_header;
} Cloud;

static const Cloud clouds[] = {
    {"aws", "/latest/meta-data/public-ipv4", "X-aws-ec2-metadata-token-ttl-seconds: 60",
     "/latest/api/token", "X-aws-ec2-metadata-token"},
    {"gcp", "/computeMetadata/v1/instance/network-interfaces/0/access-configs/0/external-ip",
     "Metadata-Flavor: Google"},
    {"azure",
     "/metadata/instance/network/interface/0/ipv4/ipAddress/0/publicIpAddress"
     "?api-version=2021-02-01&format=text",
     "Metadata: true"},
};

static const Cloud *cloud_named(const char *name) {
    FOREACH_STATIC (cloud, clouds)
        if (text_equal(cloud->name, name))
            return cloud;
    return nullptr;
}

static int service_url(const DiscoverOptions *options, Url *url, Error *error) {
    return url_parse(options->metadata_url ? options->metadata_url : METADATA_URL, SCHEME_HTTP, url,
                     error);
}

int cloud_check(const DiscoverOptions *options, Error *error) {
    if (options->metadata_url && !options->cloud)
        return fail(error, EINVAL, "--metadata-url needs --cloud");
    if (options->cloud && !cloud_named(options->cloud))
        return fail(error, EINVAL, "--cloud: \"%s\" is not aws, gcp or azure", options->cloud);
    AUTO_CLEAR(url_clear) Url url = {};
    if (service_url(options, &url, error) < 0)
        return fail(error, EINVAL, "--metadata-url: %s", error->message);
    if (!scheme_is_http(url.scheme))
        return fail(error, EINVAL, "--metadata-url: not an http or https URL");
    return 0;
}

static void ask(Discovery *discovery, const char *method, const char *request, const char *header,
                EnquiryDone *done) {
    AUTO_CLEAR(url_clear) Url url = {};
    service_url(discovery->options, &url, nullptr);
    text_set(&url.path, "%.*s%s", (int)strlen(url.path) - text_ends_with(url.path, "/"), url.path,
             request);
    /* No proxy: one would answer for its own machine, and see the session token. */
    enquiry_start(discovery,
                  &(Request){.url = &url,
                             .method = method,
                             .headers = {header},
                             .limit = REPLY_LIMIT,
                             .deadline = clock_monotonic() + PATIENCE},
                  "the cloud's metadata", done);
}

static char *origin_of(const Discovery *discovery) {
    return text_format("--cloud %s", discovery->options->cloud);
}

static void give_up(Discovery *discovery, const char *reason) {
    AUTO_FREE char *origin = origin_of(discovery);
    discovery_skip(discovery, KIND_SELF_EXTERNAL, origin, "%s", reason);
}

static void on_address(Discovery *discovery, const Reply *reply, const char *problem) {
    AUTO_FREE char *body = xstrdup(reply->body.data), *origin = origin_of(discovery);
    const char *literal = text_trim(body);
    Address address;
    if (reply->status == 404 || (!problem && !*literal))
        give_up(discovery, "the cloud's metadata names no public address for this machine");
    else if (problem)
        give_up(discovery, problem);
    else if (address_parse(literal, 0, &address) < 0)
        give_up(discovery,
                "the cloud's metadata service answered with something other than an address");
    else
        external_add(discovery, literal, origin);
}

static void on_token(Discovery *discovery, const Reply *reply, const char *problem) {
    const Cloud *cloud = cloud_named(discovery->options->cloud);
    const char *token = reply->body.data;
    AUTO_FREE char *header =
        text_format("%s: %.*s", cloud->token_header, (int)strcspn(token, "\r\n"), token);
    if (problem)
        give_up(discovery, problem);
    else
        ask(discovery, nullptr, cloud->request, header, on_address);
}

void cloud_ask(Discovery *discovery) {
    const Cloud *cloud = cloud_named(discovery->options->cloud);
    if (cloud->token_request)
        ask(discovery, "PUT", cloud->token_request, cloud->header, on_token);
    else
        ask(discovery, nullptr, cloud->request, cloud->header, on_address);
}
