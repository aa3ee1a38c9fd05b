/* Runs a command as an ordinary user, or with system calls refused as a container refuses them.
 *
 * usage: confine [nobody] [perf] [ptrace] -- COMMAND... */
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NOBODY = 65534
};

static int refuse(unsigned number)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof code / sizeof *code, code};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
}

int main(int argc, char **argv)
{
    int i = 1;
    for (; i < argc && strcmp(argv[i], "--") != 0; i++) {
        int failed =
            strcmp(argv[i], "nobody") == 0
                ? geteuid() == 0 && (setgroups(0, NULL) || setgid(NOBODY) || setuid(NOBODY))
                : refuse(strcmp(argv[i], "perf") == 0 ? SYS_perf_event_open : SYS_ptrace);
        if (failed)
            return 125;
    }
    execvp(argv[i + 1], argv + i + 1);
    return 127;
}
