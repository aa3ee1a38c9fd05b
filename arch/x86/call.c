/* Recognizes calls and returns by their bytes (Intel SDM, volume 2, section 2.1.5). */
#include "x86/call.h"

enum {
    CALL_RELATIVE = 0xe8,
    CALL_RELATIVE_SIZE = 5,
    GROUP_5 = 0xff,
    GROUP_5_CALL = 2
};
enum {
    MOD_NONE,
    MOD_BYTE,
    MOD_LONG,
    MOD_REGISTER
};
enum {
    RM_SIB = 4,
    RM_ABSOLUTE = 5
};

/* Returns the length of an indirect call, less its prefixes. */
static size_t indirect_call_size(uint8_t modrm, uint8_t sib)
{
    unsigned mod = modrm >> 6;
    unsigned base = modrm & 7;
    size_t size = 2;
    if (mod == MOD_REGISTER)
        return size;
    if (base == RM_SIB) {
        base = sib & 7;
        size++;
    }
    if (mod == MOD_BYTE)
        return size + 1;
    return mod == MOD_LONG || base == RM_ABSOLUTE ? size + 4 : size;
}

bool x86_follows_call(const uint8_t code[CALL_CODE_SIZE], uint64_t pc)
{
    (void)pc;
    if (code[CALL_CODE_SIZE - CALL_RELATIVE_SIZE] == CALL_RELATIVE)
        return true;
    for (size_t size = 2; size < CALL_CODE_SIZE; size++) {
        const uint8_t *start = code + CALL_CODE_SIZE - size;
        if (start[0] == GROUP_5 && (start[1] >> 3 & 7) == GROUP_5_CALL &&
            indirect_call_size(start[1], size > 2 ? start[2] : 0) == size)
            return true;
    }
    return false;
}

bool x86_lacks_frame(const uint8_t code[EDGE_CODE_SIZE])
{
    enum {
        PUSH_FP = 0x55,
        RETURN = 0xc3,
        RETURN_AND_POP = 0xc2
    };
    return code[0] == PUSH_FP || code[0] == RETURN || code[0] == RETURN_AND_POP;
}
