#include "prober/node.h"

#include <limits.h>
#include <unistd.h>

char *node_own_name(void) {
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return xstrdup(name);
}

const Component *node_component(const Node *node, const char *name) {
    FOREACH (component, &node->components)
        if (text_equal(component->name, name))
            return component;
    return nullptr;
}

const char *component_flag(const Component *component, const char *name) {
    AUTO_FREE char *flag = text_format("--%s", name);
    return component ? environment_get(&component->arguments, flag) : nullptr;
}

void component_clear(Component *component) {
    free(component->name);
    free(component->origin);
    free(component->serving_certificate_file);
    lines_clear(&component->arguments);
    ARRAY_CLEAR(&component->listens);
    *component = (Component){};
}

void node_clear(Node *node) {
    FOREACH (component, &node->components)
        component_clear(component);
    ARRAY_CLEAR(&node->components);
    free(node->name);
    free(node->root);
    *node = (Node){};
}
