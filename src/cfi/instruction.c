/* Decodes DW_CFA_* instructions (DWARF 5, section 6.4.2). */
#include "cfi/instruction.h"

#include "cfi/dwarf.h"
#include "cfi/pointer.h"

static uint16_t read_column(struct reader *in)
{
    return (uint16_t)min_u64(read_uleb(in), CFI_HUGE_COLUMN);
}

/* Offsets are addresses: they wrap, and some assemblers write negative ones as unsigned. */
static int64_t wrap_offset(const struct cfi_decoder *decoder, uint64_t offset)
{
    bool is_narrow = decoder->fde->format.arch->word_size == sizeof(uint32_t);
    return is_narrow ? (int32_t)offset : (int64_t)offset;
}

static int64_t read_offset(struct cfi_decoder *decoder)
{
    return wrap_offset(decoder, read_uleb(&decoder->program.in));
}

static int64_t read_factored(struct cfi_decoder *decoder, bool is_signed)
{
    struct reader *in = &decoder->program.in;
    uint64_t factor = is_signed ? (uint64_t)read_sleb(in) : read_uleb(in);
    return wrap_offset(decoder, factor * (uint64_t)decoder->fde->cie.data_alignment);
}

/* Passes over an expression, and returns where it is. */
static int64_t read_expression(struct cfi_decoder *decoder)
{
    struct reader *in = &decoder->program.in;
    size_t place = reader_offset(in);
    read_bytes(in, read_uleb(in));
    return (int64_t)place;
}

static enum cfi_operation set_rule(struct cfi_instruction *instruction, unspool_cfi_kind kind,
                                   int64_t operand)
{
    instruction->rule.kind = (uint8_t)kind;
    instruction->rule.operand = (int32_t)operand;
    return instruction->rule.operand == operand ? CFI_SET_RULE : CFI_INVALID;
}

static enum cfi_operation move_to(struct cfi_decoder *decoder, uint64_t location)
{
    if (decoder->is_in_cie)
        return CFI_NOTHING;
    if (location < decoder->location)
        return CFI_INVALID;
    decoder->location = location;
    return CFI_ADVANCE;
}

static enum cfi_operation advance(struct cfi_decoder *decoder, uint64_t delta)
{
    delta *= decoder->fde->cie.code_alignment;
    return move_to(decoder, decoder->location + min_u64(delta, UINT64_MAX - decoder->location));
}

static enum cfi_operation set_location(struct cfi_decoder *decoder)
{
    const struct cfi_fde *fde = decoder->fde;
    struct cfi_encoding encoding = {fde->cie.address_encoding, fde->cie.address_size, fde->start};
    read_bytes(&decoder->program.in, fde->cie.segment_size);
    return move_to(decoder, cfi_read_address(&fde->format, &decoder->program, &encoding));
}

/* The instructions whose first operand is a register. */
static enum cfi_operation decode_for_column(struct cfi_decoder *decoder, uint8_t opcode,
                                            struct cfi_instruction *out)
{
    out->rule.column = read_column(&decoder->program.in);
    switch (opcode) {
    case DW_CFA_offset_extended:
        return set_rule(out, UNSPOOL_CFI_OFFSET, read_factored(decoder, false));
    case DW_CFA_offset_extended_sf:
        return set_rule(out, UNSPOOL_CFI_OFFSET, read_factored(decoder, true));
    case DW_CFA_GNU_negative_offset_extended:
        return set_rule(out, UNSPOOL_CFI_OFFSET,
                        (int64_t)(0 - (uint64_t)read_factored(decoder, false)));
    case DW_CFA_val_offset:
        return set_rule(out, UNSPOOL_CFI_VAL_OFFSET, read_factored(decoder, false));
    case DW_CFA_val_offset_sf:
        return set_rule(out, UNSPOOL_CFI_VAL_OFFSET, read_factored(decoder, true));
    case DW_CFA_undefined:
        return set_rule(out, UNSPOOL_CFI_UNDEFINED, 0);
    case DW_CFA_same_value:
        return set_rule(out, UNSPOOL_CFI_SAME_VALUE, 0);
    case DW_CFA_register:
        return set_rule(out, UNSPOOL_CFI_REGISTER, read_column(&decoder->program.in));
    case DW_CFA_expression:
        return set_rule(out, UNSPOOL_CFI_EXPRESSION, read_expression(decoder));
    case DW_CFA_val_expression:
        return set_rule(out, UNSPOOL_CFI_VAL_EXPRESSION, read_expression(decoder));
    case DW_CFA_restore_extended:
        return CFI_RESTORE_RULE;
    case DW_CFA_def_cfa:
        out->number = read_offset(decoder);
        return CFI_SET_CFA;
    case DW_CFA_def_cfa_sf:
        out->number = read_factored(decoder, true);
        return CFI_SET_CFA;
    case DW_CFA_def_cfa_register:
        return CFI_SET_CFA_REGISTER;
    default:
        return CFI_INVALID;
    }
}

/* Passes over an instruction of the target's own, if the opcode is one. */
static bool skip_vendor_instruction(struct cfi_decoder *decoder, uint8_t opcode)
{
    const struct arch *arch = decoder->fde->format.arch;
    if (opcode <= DW_CFA_val_expression || !arch->vendor_operands)
        return false;
    int operands = arch->vendor_operands(opcode);
    for (int i = 0; i < operands; i++)
        read_leb(&decoder->program.in, false);
    return operands >= 0;
}

static enum cfi_operation decode_extended(struct cfi_decoder *decoder, uint8_t opcode,
                                          struct cfi_instruction *out)
{
    struct reader *in = &decoder->program.in;
    switch (opcode) {
    case DW_CFA_nop:
        return CFI_NOTHING;
    case DW_CFA_set_loc:
        return set_location(decoder);
    case DW_CFA_advance_loc1:
        return advance(decoder, read_u8(in));
    case DW_CFA_advance_loc2:
        return advance(decoder, read_u16(in));
    case DW_CFA_advance_loc4:
        return advance(decoder, read_u32(in));
    case DW_CFA_MIPS_advance_loc8:
        return advance(decoder, read_u64(in));
    case DW_CFA_remember_state:
        return CFI_REMEMBER_STATE;
    case DW_CFA_restore_state:
        return CFI_RESTORE_STATE;
    case DW_CFA_def_cfa_offset:
        out->number = read_offset(decoder);
        return CFI_SET_CFA_OFFSET;
    case DW_CFA_def_cfa_offset_sf:
        out->number = read_factored(decoder, true);
        return CFI_SET_CFA_OFFSET;
    case DW_CFA_def_cfa_expression:
        if (set_rule(out, UNSPOOL_CFI_EXPRESSION, read_expression(decoder)) == CFI_INVALID)
            return CFI_INVALID;
        return CFI_SET_CFA_EXPRESSION;
    case DW_CFA_GNU_args_size:
        out->number = (int64_t)read_uleb(in);
        return CFI_SET_ARGUMENTS_SIZE;
    default:
        if (skip_vendor_instruction(decoder, opcode))
            return CFI_NOTHING;
        return decode_for_column(decoder, opcode, out);
    }
}

static enum cfi_operation decode(struct cfi_decoder *decoder, struct cfi_instruction *out)
{
    uint8_t opcode = read_u8(&decoder->program.in);
    uint8_t operand = opcode & DW_CFA_OPERAND_MASK;
    out->rule = (struct cfi_rule){.column = operand, .is_in_cie = decoder->is_in_cie};
    switch (opcode - operand) {
    case DW_CFA_advance_loc:
        return advance(decoder, operand);
    case DW_CFA_offset:
        return set_rule(out, UNSPOOL_CFI_OFFSET, read_factored(decoder, false));
    case DW_CFA_restore:
        return CFI_RESTORE_RULE;
    default:
        return decode_extended(decoder, opcode, out);
    }
}

enum cfi_operation cfi_decode(struct cfi_decoder *decoder, struct cfi_instruction *instruction)
{
    /* A CIE makes one row, so all that it does between a remember and its restore is undone. */
    for (int depth = 0; reader_left(&decoder->program.in) > 0;) {
        enum cfi_operation operation = decode(decoder, instruction);
        if (decoder->program.in.overrun || operation == CFI_INVALID)
            return CFI_INVALID;
        if (!decoder->is_in_cie)
            return operation;
        depth += (operation == CFI_REMEMBER_STATE) - (operation == CFI_RESTORE_STATE);
        if (depth < 0)
            return CFI_INVALID;
        if (depth == 0 && operation != CFI_RESTORE_STATE)
            return operation;
        if (depth > 0 && reader_left(&decoder->program.in) == 0)
            return CFI_INVALID;
    }
    return CFI_END;
}
