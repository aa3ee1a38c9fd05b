/* Reads instructions through a small buffer, since each read may be a system call. */
#include "infer/code.h"

static bool fill(struct code *code, uint64_t address, uint64_t size)
{
    if (source_read(code->memory, address, code->buffer, (size_t)size) < 0)
        return false;
    code->work_left -= CODE_READ_COST;
    memset(code->buffer + size, 0, DECODER_WINDOW);
    code->buffered = address;
    code->buffered_size = (uint16_t)size;
    return true;
}

/* Returns DECODER_WINDOW bytes, of which any past the end of the code are zeros, or NULL. */
static const uint8_t *view(struct code *code, uint64_t address)
{
    uint64_t offset = address - code->buffered;
    bool is_cut_short = code->buffered_size < CODE_BUFFER_SIZE;
    if (offset < code->buffered_size &&
        (is_cut_short || offset <= CODE_BUFFER_SIZE - DECODER_WINDOW))
        return code->buffer + offset;
    if (!range_holds(code->start, code->end, address) || address - code->hole < code->hole_size)
        return NULL;
    code->buffered_size = 0;
    uint64_t size = min_u64(CODE_BUFFER_SIZE, code->end - address);
    uint64_t in_page = PAGE_GRANULE - address % PAGE_GRANULE;
    if (fill(code, address, size) || (in_page < size && fill(code, address, in_page)))
        return code->buffer;
    code->hole = address;
    code->hole_size = (uint16_t)in_page;
    return NULL;
}

bool code_decode(struct code *code, uint64_t address, struct instruction *instruction)
{
    uint64_t place = address & ~(uint64_t)code->arch->mode_bits;
    const uint8_t *bytes = --code->work_left > 0 ? view(code, place) : NULL;
    memset(instruction, 0, offsetof(struct instruction, effects));
    return bytes && code->decoder->decode(bytes, address, instruction) &&
           place - code->buffered + instruction->length <= code->buffered_size;
}

bool code_decode_call(struct code *code, uint64_t end, struct instruction *call)
{
    /* A call may be the first thing in its mapping. */
    uint64_t place = end & ~(uint64_t)code->arch->mode_bits;
    if (place % PAGE_GRANULE < CALL_CODE_SIZE && !view(code, place - CALL_CODE_SIZE))
        code->start = max_u64(code->start, align_down(place, PAGE_GRANULE));
    for (unsigned size = CALL_CODE_SIZE; size > 0; size -= code->decoder->alignment)
        if (code_decode(code, end - size, call) && call->flow == FLOW_CALL && call->length == size)
            return true;
    return false;
}

uint64_t code_add_mode(struct code *code, uint64_t address)
{
    if (!code->decoder->guess_mode)
        return address;
    uint64_t before = min_u64(address - code->start, DECODER_WINDOW / 2);
    const uint8_t *bytes = view(code, align_down(address - before, sizeof(uint32_t)));
    if (!bytes)
        bytes = view(code, align_down(address, sizeof(uint32_t)));
    return bytes ? address | code->decoder->guess_mode(bytes, address) : address;
}
