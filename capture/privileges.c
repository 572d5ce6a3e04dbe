#include "capture/privileges.h"

#include <grp.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* By number: a static binary cannot look names up. */
    NOBODY = 65534,
};

static int become_nobody(void) {
    if (setgroups(0, nullptr) < 0 || setresgid(NOBODY, NOBODY, NOBODY) < 0 ||
        setresuid(NOBODY, NOBODY, NOBODY) < 0)
        return errno == EPERM || errno == EINVAL ? 0 : -1;
    return 0;
}

int privileges_drop(Error *error) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
    if ((geteuid() == 0 && become_nobody() < 0) || syscall(SYS_capset, &header, none) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(error, errno, "cannot give up privileges: %m");
    return 0;
}
