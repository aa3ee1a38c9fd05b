/* libunwind's accessors for a core file. Nothing here is async-signal-safe. */
#ifndef LIBUNWIND_COREDUMP_H
#define LIBUNWIND_COREDUMP_H

#include "libunwind.h"

#ifdef __cplusplus
extern "C" {
#endif

struct UCD_info;

/* For unw_create_addr_space.
 * The symbol keeps the size that it had before 1.8, so that the loader does not warn older
 * programs. Being weak spares a position-independent program a copy of it, which would be too
 * short. */
extern unw_accessors_t _UCD_accessors __attribute__((weak));

/* Opens a core of this architecture and selects its first thread. Returns the argument of
 * unw_init_remote, or NULL. */
struct UCD_info *_UCD_create(const char *path);

/* Frees what _UCD_create returned. */
void _UCD_destroy(struct UCD_info *core);

/* Returns how many threads the core holds. */
int _UCD_get_num_threads(struct UCD_info *core);

/* Chooses the thread, counted from 0, that later calls refer to. Ignores any other index. */
void _UCD_select_thread(struct UCD_info *core, int index);

/* Return the selected thread's ID, and the signal that it was taking. */
pid_t _UCD_get_pid(struct UCD_info *core);
int _UCD_get_cursig(struct UCD_info *core);

/* Say which file is behind a mapping, given the index of its program header or an address in it.
 * Only a file that has moved needs it. They return 0, or -1 on failure. */
int _UCD_add_backing_file_at_segment(struct UCD_info *core, int index, const char *path);
int _UCD_add_backing_file_at_vaddr(struct UCD_info *core, unsigned long address, const char *path);

/* The members of _UCD_accessors, for programs that replace some and call the rest. */
int _UCD_find_proc_info(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                        int need_unwind_info, void *core);
void _UCD_put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *core);
int _UCD_get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *core);
int _UCD_access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                    void *core);
int _UCD_access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                    void *core);
int _UCD_access_fpreg(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
                      void *core);
int _UCD_resume(unw_addr_space_t space, unw_cursor_t *cursor, void *core);
int _UCD_get_proc_name(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                       unw_word_t *offset, void *core);

/* As unw_get_elf_filename_by_ip. */
int _UCD_get_elf_filename(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                          unw_word_t *offset, void *core);

#ifdef __cplusplus
}
#endif

#endif
