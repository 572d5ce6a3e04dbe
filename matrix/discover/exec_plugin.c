#include "matrix/discover/exec_plugin.h"

#include "matrix/discover/document.h"
#include "prober/base/clock.h"
#include "prober/proxy.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr usec_t PATIENCE = 30 * SECOND;
constexpr size_t OUTPUT_LIMIT = 1 << 20;

void exec_plugin_clear(ExecPlugin *plugin) {
    lines_clear(&plugin->command);
    lines_clear(&plugin->environment);
}

/* Programs disagree on which of two entries for a variable counts, so each appears once. */
static Lines plugin_environment(const ExecPlugin *plugin) {
    AUTO_CLEAR(lines_clear) Lines own = environment_own();
    Lines environment = {};
    lines_merge(&environment, &plugin->environment);
    FOREACH (entry, &own) {
        AUTO_FREE char *name = xstrndup(*entry, strcspn(*entry, "="));
        if (!environment_get(&plugin->environment, name))
            lines_add(&environment, "%s", *entry);
    }
    ARRAY_PUSH(&environment, nullptr);
    return environment;
}

static int spawn(const ExecPlugin *plugin, int output, pid_t *pid) {
    AUTO_CLEAR(lines_clear) Lines environment = plugin_environment(plugin);
    AUTO_FREE char **arguments = xcalloc(plugin->command.count + 1, sizeof *arguments);
    memcpy(arguments, plugin->command.items, plugin->command.count * sizeof *arguments);
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO))
        out_of_memory();
    int result = posix_spawnp(pid, arguments[0], &actions, nullptr, arguments, environment.items);
    posix_spawn_file_actions_destroy(&actions);
    return -result;
}

/* Reads until the plugin exits, not until the pipe closes: a browser that it started may hold
 * the pipe open. Returns what went wrong, or null. */
static const char *collect(pid_t pid, int input, Buffer *output) {
    const char *problem = nullptr;
    int status = 0;
    for (usec_t deadline = clock_monotonic() + PATIENCE; !problem;) {
        bool exited = waitpid(pid, &status, WNOHANG) != 0;
        char chunk[4096];
        ssize_t size;
        while ((size = read(input, chunk, sizeof chunk)) > 0 && output->size <= OUTPUT_LIMIT)
            buffer_add(output, chunk, (size_t)size);
        if (exited)
            return status ? "failed" : nullptr;
        if (output->size > OUTPUT_LIMIT)
            problem = "printed more than the limit of 1 MiB";
        else if (clock_monotonic() > deadline)
            problem = "did not finish in 30 s";
        else if (poll(&(struct pollfd){.fd = size ? input : -1, .events = POLLIN}, 1, 10) < 0)
            problem = "was interrupted";
    }
    kill(pid, SIGKILL);
    waitpid(pid, nullptr, 0);
    return problem;
}

static int adopt(const Buffer *output, const char *source, Credential *credential, Error *error) {
    AUTO_CLEAR(document_clear) Document reply = {};
    int result = document_parse(source, output, &reply, error);
    if (result < 0)
        return result;
    const char *token = value_text(reply.root, "status.token");
    const char *certificate = value_text(reply.root, "status.clientCertificateData");
    const char *key = value_text(reply.root, "status.clientKeyData");
    if (!token && !(certificate && key))
        return fail(error, EINVAL, "%s printed neither a token nor a certificate and key", source);
    if (certificate && key) {
        AUTO_CLEAR(buffer_clear) Buffer pem = {};
        buffer_format(&pem, "%s\n%s", certificate, key);
        result = credential_set_identity(credential, &pem, &pem, source, error);
    }
    return result == 0 && token ? credential_set_token(credential, token, source, error) : result;
}

int exec_plugin_run(const ExecPlugin *plugin, Credential *credential, Error *error) {
    AUTO_FREE char *source = text_format("the exec plugin %s", plugin->command.items[0]);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail(error, errno, "%s: %m", source);
    AUTO_CLOSE int input = ends[0];
    fcntl(input, F_SETFL, O_NONBLOCK);
    pid_t pid;
    int result = spawn(plugin, ends[1], &pid);
    close(ends[1]);
    if (result < 0)
        return fail(error, -result, "%s: %s", source, strerror(-result));

    AUTO_CLEAR(buffer_clear) Buffer output = {};
    const char *problem = collect(pid, input, &output);
    if (problem)
        return fail(error, EIO, "%s %s", source, problem);
    if ((result = adopt(&output, source, credential, error)) == 0)
        free(TAKE(credential->identity_unreadable));
    return result;
}
