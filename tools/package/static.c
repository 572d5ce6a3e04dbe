/* Linked into the static binary only. */
#include <nss.h>
#include <stddef.h>

/* A static glibc still obeys nsswitch.conf and loads the modules that it names, which belong to
 * another libc and crash. These sources are built in. */
__attribute__((constructor)) static void use_built_in_name_services(void) {
    static const char *const from_files[] = {"ethers", "group",     "networks",
                                             "passwd", "protocols", "services"};
    __nss_configure_lookup("hosts", "files dns");
    for (size_t i = 0; i < sizeof from_files / sizeof *from_files; i++)
        __nss_configure_lookup(from_files[i], "files");
}
