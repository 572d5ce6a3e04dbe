/* Any bytes as the one file under a root, read as a kubeconfig. */
#include "matrix/discover/kubeconfig.h"

#include <fcntl.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char root[] = "/tmp/fuzz-kubeconfig-XXXXXX";
static char *file;

static void remove_root(void) {
    unlink(file);
    rmdir(root);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!file) {
        file = text_format("%s/config", (char *)must(mkdtemp(root)));
        atexit(remove_root);
    }
    unlink(file);
    AUTO_CLOSE int fd = open(file, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (write(fd, data, size) != (ssize_t)size)
        abort();

    AUTO_CLEAR(lines_clear) Lines files = lines_split("/config", ":"), notices = {};
    AUTO_CLEAR(keyring_clear) Keyring keyring = {.notices = &notices};
    AUTO_CLEAR(kubeconfig_clear) Kubeconfig config = {};
    Error error;
    if (kubeconfig_load(&(View){.root = root}, &files, nullptr, &keyring, &config, &error) < 0) {
        if (!strstr(error.message, "/config"))
            abort();
    } else if (config.plugin.command.count ||
               (config.credential && !scheme_is_tls(config.server.scheme))) {
        abort();
    }
    return 0;
}
