/* Encodes a function's events as a call frame program (DWARF 5, section 6.4.2).
 *
 * The program is written at the start of the buffer. Finishing moves it up, and puts the CIE and
 * the FDE's header before it, because their size depends on what is said last. */
#include "unspool/cfi_builder.h"

#include "arch.h"
#include "base/number.h"
#include "cfi/dwarf.h"
#include "unspool/jit.h"
#include "walk/cursor.h"

#include <string.h>

enum {
    HEADERS_LIMIT = 80,
    /* With these factors, any offset can be encoded. */
    CODE_ALIGNMENT = 1,
    DATA_ALIGNMENT = -1,
};

/* As a reader does, it notes an overrun and goes on: `length` then passes `size`. */
struct output {
    uint8_t *bytes;
    size_t size;
    size_t length;
    enum byte_order order;
};

/* Distances are in bytes below the CFA. */
struct frame_state {
    int64_t stack_depth;
    int64_t frame_depth;
    uint64_t saved; /* By slot. */
    int frame_slot; /* The register that the CFA is found from. */
};

struct __attribute__((may_alias)) builder {
    const struct arch *arch;
    struct output out;
    int error;
    uint32_t at;
    uint64_t personality;
    uint64_t lsda;
    unsigned remembered_count;
    struct frame_state state;
    struct frame_state remembered[UNSPOOL_CFI_BUILDER_STATES_MAX];
};

_Static_assert(sizeof(struct builder) <= sizeof(unspool_cfi_builder), "the public type holds it");

static void put_u8(struct output *out, unsigned value)
{
    if (out->length < out->size)
        out->bytes[out->length] = (uint8_t)value;
    out->length++;
}

static void put_unsigned(struct output *out, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof value];
    store_number(bytes, size, out->order, value);
    for (size_t i = 0; i < size; i++)
        put_u8(out, bytes[i]);
}

static void put_uleb(struct output *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        put_u8(out, 0x80 | (value & 0x7f));
    put_u8(out, (unsigned)value);
}

static void put_sleb(struct output *out, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        put_u8(out, 0x80 | (value & 0x7f));
    put_u8(out, value & 0x7f);
}

/* Puts the short form of an opcode if the register fits in it, or else the extended one. */
static void put_register_opcode(struct output *out, unsigned opcode, unsigned extended,
                                unsigned column)
{
    if (column <= DW_CFA_OPERAND_MASK) {
        put_u8(out, opcode | column);
        return;
    }
    put_u8(out, extended);
    put_uleb(out, column);
}

static void put_saved_at(struct output *out, unsigned column, int64_t depth)
{
    if (depth >= 0) {
        put_register_opcode(out, DW_CFA_offset, DW_CFA_offset_extended, column);
        put_uleb(out, (uint64_t)depth);
        return;
    }
    put_u8(out, DW_CFA_offset_extended_sf);
    put_uleb(out, column);
    put_sleb(out, depth);
}

static void put_cfa(struct output *out, unsigned column, int64_t depth)
{
    put_u8(out, depth >= 0 ? DW_CFA_def_cfa : DW_CFA_def_cfa_sf);
    put_uleb(out, column);
    if (depth >= 0)
        put_uleb(out, (uint64_t)depth);
    else
        put_sleb(out, depth / DATA_ALIGNMENT);
}

static void put_advance(struct output *out, uint32_t delta)
{
    if (delta <= DW_CFA_OPERAND_MASK) {
        put_u8(out, DW_CFA_advance_loc | delta);
    } else if (delta <= UINT8_MAX) {
        put_u8(out, DW_CFA_advance_loc1);
        put_u8(out, delta);
    } else if (delta <= UINT16_MAX) {
        put_u8(out, DW_CFA_advance_loc2);
        put_unsigned(out, delta, sizeof(uint16_t));
    } else {
        put_u8(out, DW_CFA_advance_loc4);
        put_unsigned(out, delta, sizeof(uint32_t));
    }
}

static struct builder *builder_of(unspool_cfi_builder *builder)
{
    return (struct builder *)(void *)builder;
}

/* Returns whether the builder may go on. */
static bool require(struct builder *self, bool condition)
{
    if (!condition && !self->error)
        self->error = UNSPOOL_ERROR_INVALID_ARGUMENT;
    return !self->error;
}

static bool advance(struct builder *self, uint32_t at)
{
    if (!require(self, at >= self->at))
        return false;
    if (at > self->at)
        put_advance(&self->out, at - self->at);
    self->at = at;
    return true;
}

/* Returns the DWARF number of a slot, or `slots_count` if this target has none. */
static unsigned column_of(const struct builder *self, int slot)
{
    return arch_usual_column(self->arch, arch_column(self->arch, (unsigned)slot));
}

/* Returns the slot of a register that can be saved, or -1 after an error. */
static int saveable_slot(struct builder *self, int number)
{
    if (self->error)
        return -1;
    int slot = slot_of_register(self->arch, number);
    bool exists = slot >= SLOT_FP && column_of(self, slot) < self->arch->slots_count;
    return require(self, exists) ? slot : -1;
}

static void move_stack(struct builder *self, int64_t depth)
{
    if (!require(self, depth >= 0 && depth <= INT32_MAX))
        return;
    if (self->state.frame_slot == SLOT_SP && depth != self->state.stack_depth) {
        put_u8(&self->out, DW_CFA_def_cfa_offset);
        put_uleb(&self->out, (uint64_t)depth);
    }
    self->state.stack_depth = depth;
}

void unspool_cfi_builder_init(unspool_cfi_builder *builder, unspool_arch arch, void *buffer,
                              size_t size)
{
    struct builder *self = builder_of(builder);
    *self = (struct builder){
        .arch = arch_for_machine(arch),
        .out = {.bytes = buffer, .size = buffer ? min_size(size, UNSPOOL_JIT_SIZE_MAX) : 0},
        .state.frame_slot = SLOT_SP,
    };
    if (!self->arch) {
        self->error = UNSPOOL_ERROR_UNSUPPORTED_MACHINE;
        return;
    }
    self->out.order = self->arch->order;
    self->state.stack_depth = self->arch->call_pushes + self->arch->cfa_bias;
}

void unspool_cfi_builder_grow(unspool_cfi_builder *builder, uint32_t at, int32_t bytes)
{
    struct builder *self = builder_of(builder);
    if (advance(self, at))
        move_stack(self, self->state.stack_depth + bytes);
}

void unspool_cfi_builder_save(unspool_cfi_builder *builder, uint32_t at, int number, int32_t offset)
{
    struct builder *self = builder_of(builder);
    int slot = saveable_slot(self, number);
    if (slot < 0 || !require(self, !(self->state.saved & SLOT_BIT(slot))) || !advance(self, at))
        return;
    self->state.saved |= SLOT_BIT(slot);
    put_saved_at(&self->out, column_of(self, slot), self->state.stack_depth - offset);
}

void unspool_cfi_builder_restore(unspool_cfi_builder *builder, uint32_t at, int number)
{
    struct builder *self = builder_of(builder);
    int slot = saveable_slot(self, number);
    if (slot < 0 || !require(self, self->state.saved & SLOT_BIT(slot)) || !advance(self, at))
        return;
    self->state.saved &= ~SLOT_BIT(slot);
    put_register_opcode(&self->out, DW_CFA_restore, DW_CFA_restore_extended, column_of(self, slot));
    if (slot == self->state.frame_slot) {
        self->state.frame_slot = SLOT_SP;
        put_cfa(&self->out, column_of(self, SLOT_SP), self->state.stack_depth);
    }
}

/* Returns how far a push of the register moves the stack, or 0 after an error. */
static int32_t push_size(struct builder *self, int number)
{
    int slot = saveable_slot(self, number);
    return slot < 0 ? 0 : (int32_t)arch_slot_size(self->arch, (unsigned)slot);
}

void unspool_cfi_builder_push(unspool_cfi_builder *builder, uint32_t at, int number)
{
    unspool_cfi_builder_grow(builder, at, push_size(builder_of(builder), number));
    unspool_cfi_builder_save(builder, at, number, 0);
}

void unspool_cfi_builder_pop(unspool_cfi_builder *builder, uint32_t at, int number)
{
    unspool_cfi_builder_grow(builder, at, -push_size(builder_of(builder), number));
    unspool_cfi_builder_restore(builder, at, number);
}

void unspool_cfi_builder_set_frame(unspool_cfi_builder *builder, uint32_t at, int number,
                                   int32_t offset)
{
    struct builder *self = builder_of(builder);
    int slot = saveable_slot(self, number);
    if (slot < 0 || !advance(self, at))
        return;
    self->state.frame_slot = slot;
    self->state.frame_depth = self->state.stack_depth - offset;
    put_cfa(&self->out, column_of(self, slot), self->state.frame_depth);
}

void unspool_cfi_builder_reset_stack(unspool_cfi_builder *builder, uint32_t at, int32_t offset)
{
    struct builder *self = builder_of(builder);
    if (require(self, self->state.frame_slot != SLOT_SP) && advance(self, at))
        move_stack(self, self->state.frame_depth - offset);
}

void unspool_cfi_builder_remember(unspool_cfi_builder *builder)
{
    struct builder *self = builder_of(builder);
    if (!self->error && self->remembered_count == UNSPOOL_CFI_BUILDER_STATES_MAX)
        self->error = UNSPOOL_ERROR_LIMIT;
    if (self->error)
        return;
    self->remembered[self->remembered_count++] = self->state;
    put_u8(&self->out, DW_CFA_remember_state);
}

void unspool_cfi_builder_recall(unspool_cfi_builder *builder, uint32_t at)
{
    struct builder *self = builder_of(builder);
    if (!require(self, self->remembered_count > 0) || !advance(self, at))
        return;
    self->state = self->remembered[--self->remembered_count];
    put_u8(&self->out, DW_CFA_restore_state);
}

void unspool_cfi_builder_outermost(unspool_cfi_builder *builder, uint32_t at)
{
    struct builder *self = builder_of(builder);
    if (!advance(self, at))
        return;
    put_u8(&self->out, DW_CFA_undefined);
    put_uleb(&self->out, self->arch->return_column);
}

void unspool_cfi_builder_set_personality(unspool_cfi_builder *builder, uint64_t personality,
                                         uint64_t lsda)
{
    struct builder *self = builder_of(builder);
    self->personality = personality;
    self->lsda = lsda;
}

/* Pads the entry that starts at `start` to a whole word, and fills in its length. */
static void close_entry(struct output *out, size_t start, size_t word_size)
{
    while ((out->length - start) % word_size != 0)
        put_u8(out, DW_CFA_nop);
    struct output length_field = {out->bytes, out->size, start, out->order};
    put_unsigned(&length_field, out->length - start - sizeof(uint32_t), sizeof(uint32_t));
}

static void put_cie(struct output *out, const struct builder *self)
{
    const struct arch *arch = self->arch;
    put_unsigned(out, 0, sizeof(uint32_t)); /* The length. */
    put_unsigned(out, 0, sizeof(uint32_t)); /* The ID of a CIE. */
    put_u8(out, 1);                         /* The version. */
    for (const char *letter = self->personality ? "zPLR" : "zR"; *letter; letter++)
        put_u8(out, (unsigned char)*letter);
    put_u8(out, '\0');
    put_uleb(out, CODE_ALIGNMENT);
    put_sleb(out, DATA_ALIGNMENT);
    put_u8(out, arch->return_column);
    put_uleb(out, self->personality ? 3u + arch->word_size : 1u);
    if (self->personality) {
        put_u8(out, DW_EH_PE_absptr);
        put_unsigned(out, self->personality, arch->word_size);
        put_u8(out, DW_EH_PE_absptr);
    }
    put_u8(out, DW_EH_PE_absptr);
    put_cfa(out, column_of(self, SLOT_SP), arch->call_pushes + arch->cfa_bias);
    if (arch->call_pushes)
        put_saved_at(out, arch->return_column, arch->call_pushes);
    /* With no rule for it, libgcc on s390x would take the stack pointer to be unchanged. */
    if (arch->cfa_bias) {
        put_u8(out, DW_CFA_val_offset);
        put_uleb(out, column_of(self, SLOT_SP));
        put_uleb(out, arch->cfa_bias);
    }
    close_entry(out, 0, arch->word_size);
}

static void put_fde_header(struct output *out, const struct builder *self, uint64_t start,
                           uint64_t end)
{
    size_t word_size = self->arch->word_size;
    size_t lsda_size = self->personality ? word_size : 0;
    put_unsigned(out, 0, sizeof(uint32_t));           /* The length. */
    put_unsigned(out, out->length, sizeof(uint32_t)); /* The distance back to the CIE. */
    put_unsigned(out, start, word_size);
    put_unsigned(out, end - start, word_size);
    put_uleb(out, lsda_size);
    put_unsigned(out, self->lsda, lsda_size);
}

static int put_section(struct builder *self, uint64_t start, uint64_t end)
{
    uint8_t bytes[HEADERS_LIMIT];
    struct output headers = {bytes, sizeof bytes, 0, self->out.order};
    put_cie(&headers, self);
    size_t fde_offset = headers.length;
    put_fde_header(&headers, self, start, end);

    struct output *out = &self->out;
    if (!range_fits(headers.length, out->length, out->size))
        return UNSPOOL_ERROR_TRUNCATED;
    memmove(out->bytes + headers.length, out->bytes, out->length);
    memcpy(out->bytes, bytes, headers.length);
    out->length += headers.length;
    close_entry(out, fde_offset, self->arch->word_size);
    put_unsigned(out, 0, sizeof(uint32_t)); /* The terminator. */
    return out->length <= out->size ? (int)out->length : UNSPOOL_ERROR_TRUNCATED;
}

int unspool_cfi_builder_finish(unspool_cfi_builder *builder, uint64_t start, uint64_t end)
{
    struct builder *self = builder_of(builder);
    if (!require(self, start < end && self->at <= end - start) ||
        !require(self, (end | self->personality | self->lsda) <= arch_address_mask(self->arch)) ||
        !require(self, self->personality || !self->lsda))
        return self->error;
    self->error = UNSPOOL_ERROR_INVALID_ARGUMENT; /* For any later call. */
    return put_section(self, start, end);
}
