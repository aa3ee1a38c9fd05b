/* Remembers what searches have found in generated code. Nothing says when such code is rewritten,
 * so a verdict holds only while the code around its pc is the same. */
#ifndef UNSPOOL_REMOTE_VERDICTS_H
#define UNSPOOL_REMOTE_VERDICTS_H

#include "remote/remote.h"

struct code_verdict {
    uint64_t pc;
    uint32_t hash; /* Of the code around the pc, or 0 if that cannot be read. */
    bool is_return;
    bool keeps_record;
    bool has_no_row; /* Reading forward gives none. A row itself is never kept. */
    bool has_read_prologue;
};

/* Returns the verdict that holds, or one that says nothing yet. */
struct code_verdict verdicts_find(struct remote *remote, uint64_t pc, bool is_return);

/* Takes what verdicts_find returned, with whatever has been learned since. */
void verdicts_keep(struct remote *remote, struct code_verdict verdict);

void verdicts_forget(struct remote *remote, uint64_t start, uint64_t end);

#endif
