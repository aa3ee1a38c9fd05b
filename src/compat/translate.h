/* Answers from unspool's interface, in libunwind's terms. Async-signal-safe on the local space.
 * Each function that returns int returns 0 or a negated unw_error_t. */
#ifndef UNSPOOL_COMPAT_TRANSLATE_H
#define UNSPOOL_COMPAT_TRANSLATE_H

#include "compat.h"

/* Passes on a result that is no error. */
int translate_error(int result);

/* Returns the entry for one of libunwind's register numbers. An unknown one is COMPAT_ABSENT. */
const struct compat_register *translate_register(unw_regnum_t number);

/* Reads a register of either kind. A floating-point one comes in the first 8 bytes of `*value`. */
int translate_integer(const unspool_cursor *cursor, unw_regnum_t number, unw_word_t *value);
int translate_float(const unspool_cursor *cursor, unw_regnum_t number, unw_fpreg_t *value);

/* Describe the function of a frame, or the one that holds `address`, with no `unwind_info`. */
int translate_frame_procedure(const unspool_cursor *cursor, unw_proc_info_t *info);
int translate_procedure(unspool_space *space, uint64_t address, unw_proc_info_t *info);

/* Name the function or the module that holds `address`. `offset` may be NULL. */
int translate_name(unspool_space *space, uint64_t address, char *name, size_t size,
                   unw_word_t *offset);
int translate_path(unspool_space *space, uint64_t address, char *path, size_t size,
                   unw_word_t *offset);

#endif
