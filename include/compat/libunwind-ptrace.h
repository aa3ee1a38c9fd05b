/* libunwind's accessors for a thread that the caller traces. Nothing here is async-signal-safe. */
#ifndef LIBUNWIND_PTRACE_H
#define LIBUNWIND_PTRACE_H

#include "libunwind.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For unw_create_addr_space.
 * The symbol keeps the size that it had before 1.8, so that the loader does not warn older
 * programs. Being weak spares a position-independent program a copy of it, which would be too
 * short. */
extern unw_accessors_t _UPT_accessors __attribute__((weak));

/* Returns the argument of unw_init_remote for a thread, or NULL if memory is short. It neither
 * attaches nor stops: the thread must be in a ptrace stop while it is walked. */
void *_UPT_create(pid_t tid);

/* Frees what _UPT_create returned. */
void _UPT_destroy(void *thread);

/* The members of _UPT_accessors, for programs that replace some and call the rest. */
int _UPT_find_proc_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                        int need_unwind_info, void *thread);
void _UPT_put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *thread);
int _UPT_get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *thread);
int _UPT_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *thread);
int _UPT_access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                    void *thread);
int _UPT_access_fpreg(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
                      void *thread);
int _UPT_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *thread);
int _UPT_get_proc_name(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                       unw_word_t *offset, void *thread);

/* As unw_get_elf_filename_by_ip. */
int _UPT_get_elf_filename(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                          unw_word_t *offset, void *thread);

/* Returns the bits of a return address that hold its signature, or 0 if none do. */
unw_word_t _UPT_ptrauth_insn_mask(unw_addr_space_t space, void *thread);

#ifdef __cplusplus
}
#endif

#endif
