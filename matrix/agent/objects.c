#include "matrix/agent/objects.h"

#include "matrix/fetch.h"

enum {
    /* The API's own limits. */
    MOST_ENDPOINTS = 1000,
    NAME_LIMIT = 253,
};

static uint16_t https_port(const json_t *ports) {
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i);
        json_int_t number = json_integer_value(json_object_get(port, "port"));
        if (text_equal(json_text(port, "name"), "https") && number > 0 && number <= UINT16_MAX)
            return (uint16_t)number;
    }
    return 0;
}

static char *copy_name(const json_t *object, const char *key) {
    const char *name = json_text(object, key);
    return name && *name ? xstrndup(name, strnlen(name, NAME_LIMIT)) : nullptr;
}

/* `serving` stands in for `ready`, and an endpoint with neither counts as ready. */
static bool is_serving(const json_t *conditions) {
    const json_t *serving = json_object_get(conditions, "serving");
    return !json_is_false(serving ? serving : json_object_get(conditions, "ready"));
}

void slice_read(const json_t *slice, Members *endpoints) {
    const json_t *list = json_object_get(slice, "endpoints");
    uint16_t port = https_port(json_object_get(slice, "ports"));
    for (size_t i = 0; port && i < json_array_size(list) && i < MOST_ENDPOINTS; i++) {
        const json_t *endpoint = json_array_get(list, i);
        const json_t *conditions = json_object_get(endpoint, "conditions");
        const char *literal =
            json_string_value(json_array_get(json_object_get(endpoint, "addresses"), 0));
        Member member = {.served = is_serving(conditions),
                         .terminating = json_is_true(json_object_get(conditions, "terminating"))};
        if (!literal || address_parse(literal, port, &member.address) < 0)
            continue;
        member.name = copy_name(endpoint, "nodeName");
        member.zone = copy_name(endpoint, "zone");
        member.pod = copy_name(json_object_get(endpoint, "targetRef"), "uid");
        ARRAY_PUSH(endpoints, member);
    }
}

bool node_is_leaving(const json_t *node) {
    static const char *const farewells[] = {
        "ToBeDeletedByClusterAutoscaler",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "cloud.google.com/impending-node-termination",
        "node.cloudprovider.kubernetes.io/shutdown",
        "node.kubernetes.io/out-of-service",
    };
    const json_t *taints = json_object_get(json_object_get(node, "spec"), "taints");
    for (size_t i = 0; i < json_array_size(taints); i++)
        FOREACH_STATIC (key, farewells)
            if (text_equal(json_text(json_array_get(taints, i), "key"), *key))
                return true;
    return json_text(json_object_get(node, "metadata"), "deletionTimestamp");
}
