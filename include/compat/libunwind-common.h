/* The part of libunwind's interface that all architectures share. Programs include <libunwind.h>.
 *
 * Unless its comment says otherwise, a function returns 0 or a negated unw_error_t, and is
 * async-signal-safe on the local address space. */
#ifndef LIBUNWIND_COMMON_H
#define LIBUNWIND_COMMON_H

#include "libunwind-dynamic.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The release whose structures these are. */
#define UNW_VERSION_MAJOR 1
#define UNW_VERSION_MINOR 8
#define UNW_VERSION_EXTRA 3
#define UNW_VERSION_CODE(major, minor) ((major) << 16 | (minor))
#define UNW_VERSION UNW_VERSION_CODE(UNW_VERSION_MAJOR, UNW_VERSION_MINOR)

/* A symbol carries its target's name: unw_step is _Ux86_64_step, or _ULx86_64_step if local. */
#define UNW_PASTE2(left, right) left##right
#define UNW_PASTE(left, right) UNW_PASTE2(left, right)
#ifdef UNW_LOCAL_ONLY
#define UNW_PREFIX UNW_PASTE(_UL, UNW_PASTE(UNW_TARGET, _))
#else
#define UNW_PREFIX UNW_PASTE(_U, UNW_PASTE(UNW_TARGET, _))
#endif
#define UNW_OBJ(name) UNW_PASTE(UNW_PREFIX, name)
#define UNW_ARCH_OBJ(name) UNW_PASTE(_U, UNW_PASTE(UNW_TARGET, _##name))

#define unw_apply_reg_state UNW_OBJ(apply_reg_state)
#define unw_create_addr_space UNW_OBJ(create_addr_space)
#define unw_destroy_addr_space UNW_OBJ(destroy_addr_space)
#define unw_get_elf_filename UNW_OBJ(get_elf_filename)
#define unw_get_elf_filename_by_ip UNW_OBJ(get_elf_filename_by_ip)
#define unw_get_fpreg UNW_OBJ(get_fpreg)
#define unw_get_proc_info UNW_OBJ(get_proc_info)
#define unw_get_proc_info_by_ip UNW_OBJ(get_proc_info_by_ip)
#define unw_get_proc_info_in_range UNW_OBJ(get_proc_info_in_range)
#define unw_get_proc_name UNW_OBJ(get_proc_name)
#define unw_get_proc_name_by_ip UNW_OBJ(get_proc_name_by_ip)
#define unw_get_reg UNW_OBJ(get_reg)
#define unw_get_save_loc UNW_OBJ(get_save_loc)
#define unw_init_local UNW_OBJ(init_local)
#define unw_init_local2 UNW_OBJ(init_local2)
#define unw_init_remote UNW_OBJ(init_remote)
#define unw_is_plt_entry UNW_OBJ(is_plt_entry)
#define unw_is_signal_frame UNW_OBJ(is_signal_frame)
#define unw_local_addr_space UNW_OBJ(local_addr_space)
#define unw_reg_states_iterate UNW_OBJ(reg_states_iterate)
#define unw_resume UNW_OBJ(resume)
#define unw_set_cache_size UNW_OBJ(set_cache_size)
#define unw_set_caching_policy UNW_OBJ(set_caching_policy)
#define unw_set_fpreg UNW_OBJ(set_fpreg)
#define unw_set_iterate_phdr_function UNW_OBJ(set_iterate_phdr_function)
#define unw_set_reg UNW_OBJ(set_reg)
#define unw_step UNW_OBJ(step)

#define unw_flush_cache UNW_ARCH_OBJ(flush_cache)
#define unw_get_accessors UNW_ARCH_OBJ(get_accessors)
#define unw_regname UNW_ARCH_OBJ(regname)
#define unw_strerror UNW_ARCH_OBJ(strerror)
#define unw_tdep_getcontext UNW_ARCH_OBJ(getcontext)
#define unw_tdep_is_fpreg UNW_ARCH_OBJ(is_fpreg)

#define unw_getcontext(context) unw_tdep_getcontext(context)
#define unw_is_fpreg(number) unw_tdep_is_fpreg(number)

#define UNW_WORD_MAX UINTPTR_MAX
#define UNW_NUM_EH_REGS UNW_TDEP_NUM_EH_REGS
#define UNW_PI_FLAG_FIRST_TDEP_BIT 16
#define UNW_PI_FLAG_DEBUG_FRAME 32

typedef enum {
    UNW_ESUCCESS,
    UNW_EUNSPEC,
    UNW_ENOMEM,
    UNW_EBADREG,
    UNW_EREADONLYREG,
    UNW_ESTOPUNWIND,
    UNW_EINVALIDIP,
    UNW_EBADFRAME,
    UNW_EINVAL,
    UNW_EBADVERSION,
    UNW_ENOINFO
} unw_error_t;

/* Registers by role. UNW_REG_EH is the first of those that carry an exception to its handler. */
typedef enum {
    UNW_REG_IP = UNW_TDEP_IP,
    UNW_REG_SP = UNW_TDEP_SP,
    UNW_REG_EH = UNW_TDEP_EH,
    UNW_REG_LAST = UNW_TDEP_LAST_REG
} unw_frame_regnum_t;

typedef enum {
    UNW_CACHE_NONE,
    UNW_CACHE_GLOBAL,
    UNW_CACHE_PER_THREAD
} unw_caching_policy_t;

typedef enum {
    UNW_INIT_SIGNAL_FRAME = 1
} unw_init_local2_flags_t;

typedef int unw_regnum_t;
typedef unw_tdep_context_t unw_context_t;
typedef unw_tdep_fpreg_t unw_fpreg_t;
typedef struct unw_addr_space *unw_addr_space_t;

/* One frame of a walk. It may be copied, and needs no clean-up. */
typedef struct unw_cursor {
    unw_word_t opaque[UNW_TDEP_CURSOR_LEN];
} unw_cursor_t;

/* What the unwind tables say of a function. */
typedef struct unw_proc_info {
    unw_word_t start_ip;
    unw_word_t end_ip; /* One past the last byte. */
    unw_word_t lsda;
    unw_word_t handler; /* The personality routine. */
    unw_word_t gp;
    unw_word_t flags;
    int format; /* A unw_dyn_info_format_t. */
    int unwind_info_size;
    void *unwind_info; /* Plain bytes that may be copied and kept. Never free them. */
    unw_tdep_proc_info_t extra;
} unw_proc_info_t;

/* How a walk reaches a target. `argument` is what unw_init_remote was given. */
typedef struct unw_accessors {
    int (*find_proc_info)(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                          int need_unwind_info, void *argument);
    void (*put_unwind_info)(unw_addr_space_t space, unw_proc_info_t *info, void *argument);
    int (*get_dyn_info_list_addr)(unw_addr_space_t space, unw_word_t *address, void *argument);
    /* `address` is always a multiple of the word size. Any result but 0 is a failure. */
    int (*access_mem)(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *argument);
    int (*access_reg)(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *argument);
    int (*access_fpreg)(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value, int write,
                        void *argument);
    int (*resume)(unw_addr_space_t space, unw_cursor_t *cursor, void *argument);
    int (*get_proc_name)(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                         unw_word_t *offset, void *argument);

    /* Programs built for releases before 1.8 lack these three. The last two are never called. */
    int (*get_elf_filename)(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                            unw_word_t *offset, void *argument);
    int (*get_proc_ip_range)(unw_addr_space_t space, unw_word_t address, unw_word_t *start,
                             unw_word_t *end, void *argument);
    unw_word_t (*ptrauth_insn_mask)(unw_addr_space_t space, void *argument);
} unw_accessors_t;

typedef enum unw_save_loc_type {
    UNW_SLT_NONE,
    UNW_SLT_MEMORY,
    UNW_SLT_REG
} unw_save_loc_type_t;

typedef struct unw_save_loc {
    unw_save_loc_type_t type;
    union {
        unw_word_t addr;     /* For UNW_SLT_MEMORY. */
        unw_regnum_t regnum; /* For UNW_SLT_REG. */
    } u;
    unw_tdep_save_loc_t extra;
} unw_save_loc_t;

/* Receives the rules for the code from `start` up to `end`, as bytes that may be copied. */
typedef int (*unw_reg_states_callback)(void *data, void *state, size_t size, unw_word_t start,
                                       unw_word_t end);

struct dl_phdr_info;
typedef int (*unw_iterate_phdr_callback_t)(struct dl_phdr_info *info, size_t size, void *data);
typedef int (*unw_iterate_phdr_func_t)(unw_iterate_phdr_callback_t visit, void *data);

/* This process. */
extern unw_addr_space_t unw_local_addr_space;

/* Stores this thread's return addresses, starting in the caller. Returns how many it stored. */
int unw_backtrace(void **pcs, int capacity);

/* As unw_backtrace, but starts as unw_init_local2 would, unless `context` is NULL. */
int unw_backtrace2(void **pcs, int capacity, unw_context_t *context, int flags);

/* Saves the caller's registers. */
int unw_tdep_getcontext(unw_tdep_context_t *context);

/* Start a cursor at a context, which must outlive it. `flags` is UNW_INIT_SIGNAL_FRAME for the
 * context that a signal handler receives, and otherwise 0. */
int unw_init_local(unw_cursor_t *cursor, unw_context_t *context);
int unw_init_local2(unw_cursor_t *cursor, unw_context_t *context, int flags);

/* Starts a cursor at the registers that the space's accessors give for `argument`. */
int unw_init_remote(unw_cursor_t *cursor, unw_addr_space_t space, void *argument);

/* Moves to the caller's frame. Returns 1 if it moved, 0 at the outermost frame, whose UNW_REG_IP
 * then reads 0, or a negated unw_error_t. */
int unw_step(unw_cursor_t *cursor);

/* Goes on running at the cursor's frame. In this process it returns only on failure. */
int unw_resume(unw_cursor_t *cursor);

/* Read, write and locate a register of the frame. One that a call has lost is UNW_EBADREG. */
int unw_get_reg(unw_cursor_t *cursor, int number, unw_word_t *value);
int unw_set_reg(unw_cursor_t *cursor, int number, unw_word_t value);
int unw_get_fpreg(unw_cursor_t *cursor, int number, unw_fpreg_t *value);
int unw_set_fpreg(unw_cursor_t *cursor, int number, unw_fpreg_t value);
int unw_get_save_loc(unw_cursor_t *cursor, int number, unw_save_loc_t *location);

/* Returns 1 at a signal trampoline, else 0. On x86-64 it marks the interrupted frame instead,
 * unless unw_get_proc_info was called since the last step. */
int unw_is_signal_frame(unw_cursor_t *cursor);

/* Returns 1 if the frame is in a procedure linkage table, else 0. Not async-signal-safe. */
int unw_is_plt_entry(unw_cursor_t *cursor);

/* Describe the function of a frame, or the one that holds an address. */
int unw_get_proc_info(unw_cursor_t *cursor, unw_proc_info_t *info);
int unw_get_proc_info_by_ip(unw_addr_space_t space, unw_word_t address, unw_proc_info_t *info,
                            void *argument);

/* Does the work of a find_proc_info accessor for the module from `start` up to `end`, given the
 * address of its .eh_frame_hdr. Not async-signal-safe. */
int unw_get_proc_info_in_range(unw_word_t start, unw_word_t end, unw_word_t eh_frame_header,
                               unw_word_t eh_frame_header_size, unw_word_t exidx,
                               unw_word_t exidx_size, unw_addr_space_t space, unw_word_t address,
                               unw_proc_info_t *info, int need_unwind_info, void *argument);

/* Name the function of a frame, or the one that holds an address. `offset` may be NULL. A name that
 * does not fit is cut short and terminated, with UNW_ENOMEM. */
int unw_get_proc_name(unw_cursor_t *cursor, char *name, size_t size, unw_word_t *offset);
int unw_get_proc_name_by_ip(unw_addr_space_t space, unw_word_t address, char *name, size_t size,
                            unw_word_t *offset, void *argument);

/* As those, for the module's path. `*offset` becomes the address that the file itself uses. */
int unw_get_elf_filename(unw_cursor_t *cursor, char *path, size_t size, unw_word_t *offset);
int unw_get_elf_filename_by_ip(unw_addr_space_t space, unw_word_t address, char *path, size_t size,
                               unw_word_t *offset, void *argument);

/* Passes each row of the frame's function to `visit`, until that returns a negative number. Not
 * async-signal-safe. */
int unw_reg_states_iterate(unw_cursor_t *cursor, unw_reg_states_callback visit, void *data);

/* As unw_step, but by a row from unw_reg_states_iterate. */
int unw_apply_reg_state(unw_cursor_t *cursor, void *state);

/* Makes a space from a copy of `*accessors`. `byte_order` is 0 or the host's. Returns NULL on
 * failure. Not async-signal-safe. */
unw_addr_space_t unw_create_addr_space(unw_accessors_t *accessors, int byte_order);

/* Frees a space. Not async-signal-safe. */
void unw_destroy_addr_space(unw_addr_space_t space);

/* Returns the space's own copy of its accessors. */
unw_accessors_t *unw_get_accessors(unw_addr_space_t space);

/* Forgets every cached rule, whatever the range. */
void unw_flush_cache(unw_addr_space_t space, unw_word_t start, unw_word_t end);

/* Turns caching off or on. A space from unw_create_addr_space starts with it off. */
int unw_set_caching_policy(unw_addr_space_t space, unw_caching_policy_t policy);

/* Rounds `entries` up to a power of two, at most 2^20, and resizes the cache. `flags` is 0. */
int unw_set_cache_size(unw_addr_space_t space, size_t entries, int flags);

/* Has no effect: a walk never calls dl_iterate_phdr, so it needs no substitute. */
void unw_set_iterate_phdr_function(unw_addr_space_t space, unw_iterate_phdr_func_t iterate);

/* Returns 1 for a floating-point register, else 0. */
int unw_tdep_is_fpreg(int number);

/* Returns a register's name, or "???". */
const char *unw_regname(unw_regnum_t number);

/* Returns the text for an error code of either sign. */
const char *unw_strerror(int error);

/* MemorySanitizer cannot see what an uninstrumented library writes. Under it, the calls of a local
 * walk go through these, which mark their results as initialized. */
#ifdef __has_feature
#if __has_feature(memory_sanitizer)
void __msan_unpoison(const volatile void *bytes, size_t size);

#define UNW_INLINE_ static inline __attribute__((always_inline))

UNW_INLINE_ int unw_marking_backtrace_(void **pcs, int capacity)
{
    int count = unw_backtrace(pcs, capacity);
    __msan_unpoison(pcs, (size_t)count * sizeof(*pcs));
    return count;
}

UNW_INLINE_ int unw_marking_get_reg_(unw_cursor_t *cursor, int number, unw_word_t *value)
{
    __msan_unpoison(value, sizeof(*value));
    return unw_get_reg(cursor, number, value);
}

UNW_INLINE_ int unw_marking_get_proc_info_(unw_cursor_t *cursor, unw_proc_info_t *info)
{
    __msan_unpoison(info, sizeof(*info));
    return unw_get_proc_info(cursor, info);
}

UNW_INLINE_ int unw_marking_get_proc_name_(unw_cursor_t *cursor, char *name, size_t size,
                                           unw_word_t *offset)
{
    __msan_unpoison(name, size);
    __msan_unpoison(offset, offset ? sizeof(*offset) : 0);
    return unw_get_proc_name(cursor, name, size, offset);
}

#undef unw_get_reg
#undef unw_get_proc_info
#undef unw_get_proc_name
#define unw_backtrace unw_marking_backtrace_
#define unw_get_reg unw_marking_get_reg_
#define unw_get_proc_info unw_marking_get_proc_info_
#define unw_get_proc_name unw_marking_get_proc_name_
#endif
#endif

#ifdef __cplusplus
}
#endif

#endif
