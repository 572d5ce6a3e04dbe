#include "matrix/discover/program.h"

const char *const component_names[] = {APISERVER, ETCD, SCHEDULER, CONTROLLER_MANAGER, KUBELET};

Program *program_new(const char *name, const char *origin, const char *root) {
    Program *program = NEW(Program);
    program->component = (Component){.name = xstrdup(name), .origin = xstrdup(origin)};
    program->view.root = root;
    return program;
}

void program_free(Program *program) {
    if (!program)
        return;
    component_clear(&program->component);
    view_clear(&program->view);
    lines_clear(&program->environment);
    free(program->environment_source);
    free(program);
}

void programs_clear(Programs *programs) {
    FOREACH (program, programs)
        program_free(*program);
    ARRAY_CLEAR(programs);
}

Program *programs_find(const Programs *programs, const char *name) {
    FOREACH (program, programs)
        if (program_is(*program, name))
            return *program;
    return nullptr;
}

bool program_is(const Program *program, const char *name) {
    return program && text_equal(program->component.name, name);
}

const char *program_flag(const Program *program, const char *name) {
    return program ? component_flag(&program->component, name) : nullptr;
}

Lines program_list(const Program *program, const char *name) {
    const char *list = program_flag(program, name);
    return lines_split(list ? list : "", ",");
}

Material program_material(const Program *program, const char *name) {
    return program ? material_read(&program->view, program_flag(program, name)) : (Material){};
}

void program_copy_environment(Program *to, const Program *from) {
    lines_clear(&to->environment);
    FOREACH (entry, &from->environment)
        lines_add(&to->environment, "%s", *entry);
    free(to->environment_source);
    to->environment_source = xstrdup(from->environment_source);
}

Proxy program_proxy(const Program *program, const Url *target, Lines *notices) {
    const char *name = program->component.name, *source = program->environment_source;
    AUTO_FREE char *whose =
        text_format("%s%s's environment", program_is(program, KUBELET) ? "the " : "", name);
    if (source)
        text_set(&whose, "%s (%s)", whose, source);
    return proxy_select(target, &program->environment, whose, notices);
}
