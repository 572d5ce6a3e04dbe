#include "matrix/discover/survey.h"

#include "matrix/discover/kubeconfig.h"
#include "matrix/discover/manifests.h"
#include "matrix/discover/settings.h"
#include "matrix/discover/systemd.h"
#include "matrix/discover/words.h"
#include "prober/base/file.h"

/* A program in the unit's environment, with the unit's flags if it is the one that it runs. */
static Program *program_of_unit(const Survey *survey, const char *name, const char *unit_name,
                                const char *usual_files, Lines *notices) {
    AUTO_CLEAR(unit_clear) Unit unit = unit_read(&survey->view, unit_name, usual_files, notices);
    AUTO_CLEAR(lines_clear) Lines words =
        words_split(unit.command ? unit.command : "", &unit.environment);
    Program *program = program_new(name, nullptr, survey->view.root);
    if (words_run(&words, name, &program->component.arguments))
        program->component.origin = TAKE(unit.origin);
    program->environment = unit.environment;
    unit.environment = (Lines){};
    program->environment_source = TAKE(unit.proxy_source);
    return program;
}

/* A distribution may install a server's unit and an agent's side by side. */
static char *choose_unit(const Survey *survey) {
    AUTO_CLEAR(lines_clear) Lines names = distribution_list(survey->distribution->units);
    FOREACH (name, &names)
        if (unit_enabled(&survey->view, *name))
            return xstrdup(*name);
    FOREACH (name, &names) {
        AUTO_FREE char *file = text_format("/etc/systemd/system/%s.service", *name);
        if (view_find(&survey->view, file) == 0)
            return xstrdup(*name);
    }
    return xstrdup(names.items[0]);
}

/* What a process shows replaces what files say. The volumes stay, for the names of files. */
static void adopt_process(Program *program, Program *process, bool with_flags) {
    program->component.pid = process->component.pid;
    program->environment_hidden = !process->environment_source;
    if (process->environment_source)
        program_copy_environment(program, process);
    if (!with_flags)
        return;
    if (!program->component.origin)
        program->component.origin = xstrdup(process->component.origin);
    lines_clear(&program->component.arguments);
    FOREACH (flag, &process->component.arguments)
        lines_add(&program->component.arguments, "%s", *flag);
    program->view.process_root = TAKE(process->view.process_root);
    program->view.directory = TAKE(process->view.directory);
}

static bool preset_applies(const Survey *survey, const Preset *preset) {
    const char *marker = preset->marker ? preset->marker : preset->flags_file;
    return view_find(&survey->view, marker) == 0 &&
           !(preset->unless && view_find(&survey->view, preset->unless) == 0);
}

static void apply_preset(const Survey *survey, const Preset *preset, Program *program,
                         Lines *notices) {
    AUTO_CLEAR(buffer_clear) Buffer text = {};
    Error error;
    if (preset->flags) {
        buffer_format(&text, "%s", preset->flags);
    } else if (view_read(&survey->view, preset->flags_file, WORDS_LIMIT, &text, &error) < 0) {
        lines_add_once(notices, "%s", error.message);
        return;
    }
    AUTO_CLEAR(lines_clear) Lines variables = distribution_list(survey->distribution->variables);
    AUTO_CLEAR(lines_clear) Lines words = words_split(file_text(&text), &variables);
    words_add_flags(&words, 0, &program->component.arguments);
    text_set(&program->component.origin, "%s", preset->flags ? preset->marker : preset->flags_file);
}

/* A program that any of them applies to gets an origin. */
static void apply_presets(const Survey *survey, Program *program, Lines *notices) {
    FOREACH_STATIC (preset, survey->distribution->presets)
        if (program_is(program, preset->component) && preset_applies(survey, preset))
            apply_preset(survey, preset, program, notices);
}

static Program *containing_process(const Survey *survey, const Running *running) {
    const char *name = survey->distribution->process;
    return name ? programs_find(&running->programs, name) : nullptr;
}

/* It has no origin if nothing shows that this machine has a kubelet. Its environment is that of
 * the distribution's service either way. */
static Program *find_kubelet(const Survey *survey, const Running *running, Lines *notices) {
    Program *own = programs_find(&running->programs, KUBELET);
    Program *process = own ? own : containing_process(survey, running);
    AUTO_FREE char *unit = choose_unit(survey);
    Program *kubelet = process && process->environment_source
                           ? program_new(KUBELET, nullptr, survey->view.root)
                           : program_of_unit(survey, KUBELET, unit,
                                             survey->distribution->environment_files, notices);
    if (!own && !kubelet->component.arguments.count)
        apply_presets(survey, kubelet, notices);
    if (process)
        adopt_process(kubelet, process, own);
    if (!kubelet->component.origin)
        kubelet->component.origin = survey_kubeconfig(survey, kubelet);
    settings_complete(kubelet, notices);
    return kubelet;
}

/* A component that is no static pod: a service of its own, or part of the distribution's. */
static Program *find_configured(const Survey *survey, const char *name, const Program *kubelet,
                                const Running *running, Lines *notices) {
    AUTO(program_free) Program *program = nullptr;
    if (unit_enabled(&survey->view, name)) {
        program = program_of_unit(survey, name, name, nullptr, notices);
    } else {
        program = program_new(name, nullptr, survey->view.root);
        program_copy_environment(program, kubelet);
        apply_presets(survey, program, notices);
        if (containing_process(survey, running))
            adopt_process(program, containing_process(survey, running), false);
    }
    return program->component.origin ? TAKE(program) : nullptr;
}

/* The configured program that a process is, or null. Only etcd can be there twice. */
static Program *match_process(const Survey *survey, const Program *process) {
    Program *match = nullptr;
    FOREACH (program, &survey->programs) {
        if (!program_is(*program, process->component.name) || (*program)->component.pid)
            continue;
        if (!match ||
            text_equal(program_flag(*program, "data-dir"), program_flag(process, "data-dir")))
            match = *program;
    }
    return match;
}

static void add_processes(Survey *survey, const Running *running, const char *name) {
    FOREACH (process, &running->programs) {
        if (!program_is(*process, name))
            continue;
        Program *program = match_process(survey, *process);
        if (!program && !text_equal(name, ETCD) && programs_find(&survey->programs, name))
            continue;
        if (!program)
            program = ARRAY_PUSH(&survey->programs, program_new(name, nullptr, survey->view.root));
        adopt_process(program, *process, true);
    }
}

/* Two pods with different names may still run one component, if one is a renamed copy. */
static void drop_repeats(Programs *programs) {
    Programs kept = {};
    FOREACH (program, programs)
        if (program_is(*program, ETCD) || !programs_find(&kept, (*program)->component.name))
            ARRAY_PUSH(&kept, *program);
        else
            program_free(*program);
    ARRAY_CLEAR(programs);
    *programs = kept;
}

static void find_control_plane(Survey *survey, const Program *kubelet, const Running *running,
                               Lines *notices) {
    const char *manifests = program_flag(kubelet, "pod-manifest-path");
    if (manifests || (manifests = survey->distribution->manifests))
        manifests_read(survey->view.root, manifests, &survey->programs, notices);
    drop_repeats(&survey->programs);
    FOREACH_STATIC (name, component_names) {
        if (text_equal(*name, KUBELET))
            continue;
        Program *program = programs_find(&survey->programs, *name)
                               ? nullptr
                               : find_configured(survey, *name, kubelet, running, notices);
        if (program)
            ARRAY_PUSH(&survey->programs, program);
        add_processes(survey, running, *name);
    }
    FOREACH (program, &survey->programs)
        settings_complete(*program, notices);
}

Survey survey_take(const char *root, Lines *notices) {
    AUTO_CLEAR(running_clear) Running running = running_scan(root);
    Survey survey = {.view.root = root,
                     .service_proxy = running.service_proxy,
                     .processes_visible = running.visible};
    survey.distribution = distribution_detect(&survey.view, &running);
    AUTO(program_free) Program *kubelet = find_kubelet(&survey, &running, notices);
    find_control_plane(&survey, kubelet, &running, notices);
    if (kubelet->component.origin)
        ARRAY_PUSH(&survey.programs, TAKE(kubelet));
    return survey;
}

void survey_clear(Survey *survey) {
    programs_clear(&survey->programs);
}

char *survey_kubeconfig(const Survey *survey, const Program *program) {
    const char *named = program_flag(program, "kubeconfig");
    const char *bootstrap = program_flag(program, "bootstrap-kubeconfig");
    /* Until it has a certificate of its own, a kubelet uses the bootstrap one. */
    if (bootstrap && (!named || !kubeconfig_present(&program->view, named)) &&
        kubeconfig_present(&program->view, bootstrap))
        return xstrdup(bootstrap);
    if (named || !program_is(program, KUBELET))
        return xstrdup(named);
    AUTO_CLEAR(lines_clear) Lines usual = distribution_list(survey->distribution->kubeconfigs);
    FOREACH (file, &usual)
        if (kubeconfig_present(&program->view, *file))
            return xstrdup(*file);
    return nullptr;
}
