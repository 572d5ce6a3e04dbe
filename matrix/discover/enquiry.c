/* The questions that discovery has under way. */
#include "matrix/discover/state.h"

/* A healthy apiserver answers these from memory. */
constexpr usec_t API_PATIENCE = 3 * SECOND;
constexpr size_t API_REPLY_LIMIT = 128 << 20;

struct Enquiry {
    Discovery *discovery;
    Fetch *fetch;
    char *subject;
    EnquiryDone *done;
};

static void enquiry_free(Enquiry *enquiry) {
    free(enquiry->subject);
    free(enquiry);
}

static void forget(Enquiry *enquiry) {
    Discovery *discovery = enquiry->discovery;
    FOREACH (other, &discovery->enquiries)
        if (*other == enquiry)
            *other = discovery->enquiries.items[--discovery->enquiries.count];
}

static void on_reply(const Reply *reply, void *user) {
    Enquiry *enquiry = user;
    Discovery *discovery = enquiry->discovery;
    AUTO_FREE char *problem = nullptr;
    if (reply->problem)
        problem = text_format("could not read %s: %s", enquiry->subject, reply->problem);
    else if (reply->status != 200)
        problem = text_format("could not read %s: HTTP %d", enquiry->subject, reply->status);
    forget(enquiry);
    enquiry->done(discovery, reply, problem);
    enquiry_free(enquiry);
    discovery->progress(discovery->user);
}

void enquiry_start(Discovery *discovery, const Request *request, const char *subject,
                   EnquiryDone *done) {
    Enquiry *enquiry = NEW(Enquiry);
    *enquiry = (Enquiry){.discovery = discovery, .subject = xstrdup(subject), .done = done};
    enquiry->fetch = fetch_start(discovery->fetcher, request, on_reply, enquiry);
    ARRAY_PUSH(&discovery->enquiries, enquiry);
}

void enquiry_ask_api(Discovery *discovery, const Client *client, const char *request,
                     const char *subject, EnquiryDone *done) {
    const Path *way = client->way;
    AUTO_CLEAR(url_clear) Url url = url_copy(&way->url);
    int prefix = (int)(strlen(url.path) - strlen(READY_REQUEST));
    text_set(&url.path, "%.*s%s", prefix, url.path, request);
    enquiry_start(discovery,
                  &(Request){.url = &url,
                             .address = client->way_address,
                             .server_name = way->server_name,
                             .credential = way->credential,
                             .proxy = &way->proxy,
                             .headers = {"Accept: application/json"},
                             .limit = API_REPLY_LIMIT,
                             .deadline = clock_monotonic() + API_PATIENCE},
                  subject, done);
}

void enquiries_cancel(Discovery *discovery, Lines *notices) {
    FOREACH (enquiry, &discovery->enquiries) {
        if (notices)
            lines_add_once(notices, "stopped before it could read %s", (*enquiry)->subject);
        fetch_cancel((*enquiry)->fetch);
        enquiry_free(*enquiry);
    }
    ARRAY_CLEAR(&discovery->enquiries);
}
