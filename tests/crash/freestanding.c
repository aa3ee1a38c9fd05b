/* Needs no library, and asks the kernel for the handler of SIGSEGV, as a Go program does. Exits
 * with 0 if there is none. The two functions come from the C library that preloading brings. */
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma weak syscall
#pragma weak _exit

void start(void);

void start(void)
{
    static uintptr_t action[8]; /* The handler comes first. */
    _exit(syscall(SYS_rt_sigaction, SIGSEGV, NULL, action, sizeof(uint64_t)) != 0 || action[0]);
}
