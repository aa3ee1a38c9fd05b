/* libunwind's descriptions of generated code. Programs include <libunwind.h>. */
#ifndef LIBUNWIND_DYNAMIC_H
#define LIBUNWIND_DYNAMIC_H

#ifdef __cplusplus
extern "C" {
#endif

/* Which member of a unw_dyn_info_t's union is in use. A table is sorted pairs of int32_t: where a
 * function starts and where its .eh_frame FDE is, both relative to `segbase`. */
typedef enum {
    UNW_INFO_FORMAT_DYNAMIC,        /* pi */
    UNW_INFO_FORMAT_TABLE,          /* ti */
    UNW_INFO_FORMAT_REMOTE_TABLE,   /* rti */
    UNW_INFO_FORMAT_ARM_EXIDX,      /* rti */
    UNW_INFO_FORMAT_IP_OFFSET,      /* rti, but functions start relative to `start_ip` */
    UNW_INFO_FORMAT_REMOTE_TABLE_64 /* rti, but the pairs are of int64_t */
} unw_dyn_info_format_t;

typedef enum {
    UNW_DYN_STOP,
    UNW_DYN_SAVE_REG,
    UNW_DYN_SPILL_FP_REL,
    UNW_DYN_SPILL_SP_REL,
    UNW_DYN_ADD,
    UNW_DYN_POP_FRAMES,
    UNW_DYN_LABEL_STATE,
    UNW_DYN_COPY_STATE,
    UNW_DYN_ALIAS
} unw_dyn_operation_t;

/* Directives and regions are declared so that programs build. As in libunwind on these targets,
 * no walk reads them. */
typedef struct unw_dyn_op {
    int8_t tag;
    int8_t qp;
    int16_t reg;
    int32_t when;
    unw_word_t val;
} unw_dyn_op_t;

typedef struct unw_dyn_region_info {
    struct unw_dyn_region_info *next;
    int32_t insn_count;
    uint32_t op_count;
    unw_dyn_op_t op[1];
} unw_dyn_region_info_t;

typedef struct unw_dyn_proc_info {
    unw_word_t name_ptr; /* The address of a string, or 0. */
    unw_word_t handler;
    uint32_t flags;
    int32_t pad0;
    unw_dyn_region_info_t *regions;
} unw_dyn_proc_info_t;

typedef struct unw_dyn_table_info {
    unw_word_t name_ptr;
    unw_word_t segbase;
    unw_word_t table_len; /* In words, not entries. */
    unw_word_t *table_data;
} unw_dyn_table_info_t;

typedef struct unw_dyn_remote_table_info {
    unw_word_t name_ptr;
    unw_word_t segbase;
    unw_word_t table_len;  /* In words, not entries. */
    unw_word_t table_data; /* An address in the target. */
} unw_dyn_remote_table_info_t;

/* The code from `start_ip` up to `end_ip`. `next` and `prev` belong to the library. Releases
 * before 1.6 and after 1.8 have no `load_offset`, and the library accepts that layout too. */
typedef struct unw_dyn_info {
    struct unw_dyn_info *next;
    struct unw_dyn_info *prev;
    unw_word_t start_ip;
    unw_word_t end_ip;
    unw_word_t gp;
    int32_t format;
    int32_t pad;
    unw_word_t load_offset;
    union {
        unw_dyn_proc_info_t pi;
        unw_dyn_table_info_t ti;
        unw_dyn_remote_table_info_t rti;
    } u;
} unw_dyn_info_t;

typedef struct unw_dyn_info_list {
    uint32_t version;
    uint32_t generation;
    unw_dyn_info_t *first;
} unw_dyn_info_list_t;

/* Makes generated code known to walks. `*info` and its tables must stay until _U_dyn_cancel.
 *
 * Not async-signal-safe. */
void _U_dyn_register(unw_dyn_info_t *info);

/* Withdraws a registration. Once it returns, no walk reads the tables, and none of their rules is
 * cached.
 *
 * Not async-signal-safe. */
void _U_dyn_cancel(unw_dyn_info_t *info);

#define _U_TDEP_QP_TRUE 0
#define _U_QP_TRUE _U_TDEP_QP_TRUE

#define _U_dyn_region_info_size(count)                                                             \
    (offsetof(unw_dyn_region_info_t, op) + (count) * sizeof(unw_dyn_op_t))

/* Each _U_dyn_op_NAME stores one directive at `op`. */
#define _U_dyn_op(kind, predicate, time, number, value)                                            \
    ((unw_dyn_op_t){(kind), (predicate), (number), (time), (value)})
#define _U_dyn_op_save_reg(op, ...) (*(op) = _U_dyn_op(UNW_DYN_SAVE_REG, __VA_ARGS__))
#define _U_dyn_op_spill_fp_rel(op, ...) (*(op) = _U_dyn_op(UNW_DYN_SPILL_FP_REL, __VA_ARGS__))
#define _U_dyn_op_spill_sp_rel(op, ...) (*(op) = _U_dyn_op(UNW_DYN_SPILL_SP_REL, __VA_ARGS__))
#define _U_dyn_op_add(op, ...) (*(op) = _U_dyn_op(UNW_DYN_ADD, __VA_ARGS__))
#define _U_dyn_op_pop_frames(op, predicate, time, count)                                           \
    (*(op) = _U_dyn_op(UNW_DYN_POP_FRAMES, predicate, time, 0, count))
#define _U_dyn_op_alias(op, predicate, time, address)                                              \
    (*(op) = _U_dyn_op(UNW_DYN_ALIAS, predicate, time, 0, address))
#define _U_dyn_op_label_state(op, label) (*(op) = _U_dyn_op(UNW_DYN_LABEL_STATE, 0, -1, 0, label))
#define _U_dyn_op_copy_state(op, label) (*(op) = _U_dyn_op(UNW_DYN_COPY_STATE, 0, -1, 0, label))
#define _U_dyn_op_stop(op) (*(op) = _U_dyn_op(UNW_DYN_STOP, 0, -1, 0, 0))

#ifdef __cplusplus
}
#endif

#endif
