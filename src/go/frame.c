/* Turns the frame sizes in Go's table into rows. */
#include "go/frame.h"

/* By name, since the runtime renumbers its own marks for these in most releases. */
static enum go_role role_of(const struct go_function *function)
{
    static const char package[] = "runtime.";
    static const struct {
        char name[21];
        uint8_t role;
    } known[] = {
        {"asmcgocall", GO_ASMCGOCALL},
        {"asyncPreempt", GO_INJECTED},
        {"cgocallback", GO_CGOCALLBACK},
        {"clone", GO_ABANDONS},
        {"debugCallV2", GO_INJECTED},
        {"mcall", GO_ABANDONS},
        {"morestack", GO_MORESTACK},
        {"sigpanic", GO_INJECTED},
        {"sigpanic0", GO_INJECTED},
        {"sigreturn", GO_SIGRETURN},
        {"sigreturn__sigaction", GO_SIGRETURN},
        {"sigtramp", GO_SIGTRAMP},
        {"systemstack", GO_SYSTEMSTACK},
    };
    enum go_role role = GO_ORDINARY;
    if (strcmp(function->name, "crosscall2") == 0)
        return GO_CROSSCALL;
    if (strncmp(function->name, package, sizeof package - 1) == 0)
        for (size_t i = 0; i < COUNT_OF(known); i++)
            if (strcmp(function->name + sizeof package - 1, known[i].name) == 0)
                role = known[i].role;
    /* The wrapper that adapts an assembly function's calling convention has the same name. */
    if (role != GO_ORDINARY && (role < GO_SWITCHES || (function->flags & GO_FLAG_WRITES_SP)))
        return role;
    if (function->flags & GO_FLAG_TOP_FRAME)
        return GO_OUTERMOST;
    return function->flags & GO_FLAG_WRITES_SP ? GO_SWITCHES : GO_ORDINARY;
}

static void place_frame_pointer(struct go_frame *frame, const struct go_value *size,
                                uint64_t address)
{
    /* An older prologue stores it with the instruction after the one that makes the frame. No
     * prologue has changed it by then. */
    if (frame->start == size->first_change) {
        if (address == frame->start) {
            frame->end = address + 1;
            return;
        }
        frame->start++;
    }
    int32_t word_size = frame->arch->word_size;
    if (frame->abi->frame_pointer == GO_FRAME_POINTER_ON_TOP)
        frame->frame_pointer = -2 * word_size;
    else if (frame->abi->frame_pointer == GO_FRAME_POINTER_BELOW_SP)
        frame->frame_pointer = -frame->size - word_size;
}

static void adjust_for_entry(struct go_frame *frame, const struct go_entry_frame *entry)
{
    frame->size = entry->size ? entry->size : frame->size;
    frame->return_address = entry->return_address ? entry->return_address : frame->return_address;
    frame->frame_pointer = entry->frame_pointer ? entry->frame_pointer : frame->frame_pointer;
}

bool go_find_frame(const struct go_table *table, const struct arch *arch, uint64_t address,
                   struct go_frame *frame)
{
    enum {
        GO_FRAME_SIZE_LIMIT = 1 << 30 /* The compiler's own. */
    };
    struct go_value size;
    *frame = (struct go_frame){.arch = arch, .abi = arch_go_abi(arch->machine)};
    if (!frame->abi || !go_find_function(table, address, &frame->function) ||
        !go_find_value(&frame->function, frame->function.frame_sizes, address, &size) ||
        size.value < 0 || size.value > GO_FRAME_SIZE_LIMIT)
        return false;
    frame->role = role_of(&frame->function);
    frame->start = size.start;
    frame->end = size.end;
    /* Some assemblers also count what a function takes from the stack that it has switched to. */
    struct go_value built;
    if (frame->role >= GO_SWITCHES && !arch->call_pushes && size.value != 0 &&
        go_find_value(&frame->function, frame->function.frame_sizes, size.first_change, &built) &&
        built.value > 0 && built.value < size.value)
        size.value = built.value;
    frame->size = size.value + arch->call_pushes;
    /* With a link register, the return address is at the bottom of the frame. */
    frame->return_address = arch->call_pushes ? -arch->call_pushes : -size.value;
    if (size.value != 0)
        place_frame_pointer(frame, &size, address);
    const struct go_entry_frame *entry = frame->role == GO_CROSSCALL  ? &frame->abi->crosscall2
                                         : frame->role == GO_SIGTRAMP ? &frame->abi->sigtramp
                                                                      : NULL;
    if (entry && (size.value != 0 || entry->size != 0))
        adjust_for_entry(frame, entry);
    return frame->role != GO_SIGRETURN;
}

void go_add_rule(struct cfi_row *row, unsigned column, unspool_cfi_kind kind, int32_t operand)
{
    cfi_row_set(row, (struct cfi_rule){
                         .column = (uint16_t)column, .kind = (uint8_t)kind, .operand = operand});
}

/* A Go function preserves no register but the frame pointer and the one that holds `g`. The others
 * get no rule, as in the .debug_frame that Go's linker writes, so that the row stays a plain one.
 */
void go_frame_row(const struct go_frame *frame, struct cfi_row *row)
{
    const struct arch *arch = frame->arch;
    /* The handler saves the link register below the interrupted frame before it changes it. */
    int32_t pushed = frame->role == GO_INJECTED ? frame->abi->injected_size : 0;
    int32_t top = -pushed - arch->cfa_bias; /* Of the frame, from the CFA. */
    *row = (struct cfi_row){
        .start = frame->start,
        .end = frame->end,
        .cfa = {.kind = UNSPOOL_CFI_REGISTER, .column = (uint16_t)arch_column(arch, SLOT_SP)},
        .cfa_offset = frame->size + pushed + arch->cfa_bias,
        .return_column = pushed ? GO_PC_COLUMN : arch->return_column,
        .is_signal_frame = frame->role == GO_INJECTED,
        .capacity = row->capacity,
        .rules = row->rules};
    if (frame->role == GO_OUTERMOST)
        go_add_rule(row, row->return_column, UNSPOOL_CFI_UNDEFINED, 0);
    else if (frame->return_address != 0)
        go_add_rule(row, row->return_column, UNSPOOL_CFI_OFFSET, top + frame->return_address);
    else if (pushed)
        go_add_rule(row, row->return_column, UNSPOOL_CFI_REGISTER, arch->return_column);
    if (pushed)
        go_add_rule(row, arch->return_column, UNSPOOL_CFI_OFFSET, top);
    if (frame->frame_pointer != 0)
        go_add_rule(row, arch_column(arch, SLOT_FP), UNSPOOL_CFI_OFFSET,
                    top + frame->frame_pointer);
}
