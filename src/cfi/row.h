/* Rows of the call frame table (DWARF 5, section 6.4.1), and the programs that make them. */
#ifndef UNSPOOL_CFI_ROW_H
#define UNSPOOL_CFI_ROW_H

#include "cfi/entry.h"
#include "unspool/cfi.h"

enum {
    CFI_REMEMBERED_STATES_LIMIT = 64,
    CFI_LISTED_COLUMNS_LIMIT = 256,      /* Registers with a rule in one listed row. */
    CFI_TRACKED_COLUMNS = SLOT_LIMIT + 1 /* The return column need not be a register. */
};

/* Two kinds of rule that only inferred rows have, since they cannot hold DWARF expressions. */
enum {
    CFI_LOADED_CFA = 0x10, /* The CFA is the word at `column` + `operand`, plus `cfa_offset`. */
    CFI_BASE_OFFSET        /* A register is saved at the CFA's `column` + `operand`. */
};

/* A rule in eight bytes, so that a row fits on a signal stack. */
struct cfi_rule {
    uint16_t column;
    uint8_t kind;    /* An unspool_cfi_kind. */
    bool is_in_cie;  /* Which program holds the expression. */
    int32_t operand; /* An offset from the CFA, a register, or an expression's place. */
};

/* A sparse row: only the registers that have a rule, in no order, in the caller's storage. */
struct cfi_row {
    uint64_t start;
    uint64_t end;
    struct cfi_rule cfa; /* REGISTER, with `column` and `cfa_offset`; EXPRESSION; or UNDEFINED. */
    int64_t cfa_offset;
    uint64_t arguments_size;
    uint16_t return_column;
    bool is_signal_frame;
    bool has_skipped; /* With `tracked_only`, a rule has been left out. */
    unsigned count;
    unsigned capacity;
    struct cfi_rule *rules;
};

/* Returns a register's rule, or NULL if it has none. */
const struct cfi_rule *cfi_row_rule(const struct cfi_row *row, unsigned column);

/* Adds or replaces a rule. Returns 0, or UNSPOOL_ERROR_LIMIT if the row is full. */
int cfi_row_set(struct cfi_row *row, struct cfi_rule rule);

/* Returns the expression of a rule that has one. */
struct reader cfi_rule_expression(const struct cfi_fde *fde, const struct cfi_rule *rule);

/* Computes the row for `address`, which the FDE covers, into a row whose `rules` and `capacity` are
 * set. With `tracked_only` it skips the registers that have no slot, and CFI_TRACKED_COLUMNS is
 * always room enough. Returns 0, UNSPOOL_ERROR_BAD_CFI or UNSPOOL_ERROR_LIMIT. */
int cfi_find_row(const struct cfi_fde *fde, uint64_t address, bool tracked_only,
                 struct cfi_row *row);

/* Room to list rows. It is too large for a signal stack. */
struct cfi_listing {
    struct cfi_row rows[CFI_REMEMBERED_STATES_LIMIT + 1];
    struct cfi_rule rules[CFI_REMEMBERED_STATES_LIMIT + 1][CFI_LISTED_COLUMNS_LIMIT];
};

/* A result other than 0 ends the listing. */
typedef int cfi_row_visitor(void *data, const struct cfi_fde *fde, const struct cfi_row *row);

/* Visits each row of an FDE in one pass. Returns 0, the visitor's result, or as cfi_find_row. */
int cfi_list_rows(const struct cfi_fde *fde, struct cfi_listing *listing, cfi_row_visitor *visitor,
                  void *data);

/* Checks that an FDE's whole program decodes, that its states nest, and that its expressions are
 * well formed. It needs no room. Returns 0, UNSPOOL_ERROR_BAD_CFI or UNSPOOL_ERROR_LIMIT. */
int cfi_check_program(const struct cfi_fde *fde);

#endif
