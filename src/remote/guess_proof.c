/* A guess holds if the call before its return address is direct, and the way from that call's
 * target to the pc leaves the address where the guess found it. */
#include "remote/guess_proof.h"

void guess_prove(struct cursor *cursor, struct caller *guess)
{
    if (!(guess->flags & CURSOR_GUESSED) || (cursor->flags & CURSOR_GUESSED) ||
        !(cursor->fallbacks & UNSPOOL_FALLBACK_INFERENCE))
        return;
    uint64_t pc = guess->registers.words[SLOT_PC];
    struct caller caller;
    caller.inferred =
        inference_find_by_call(cursor, pc & return_address_mask(cursor->memory.space));
    caller_start(cursor, &caller);
    if (caller_by_inference(cursor, &caller) > 0 && caller.registers.words[SLOT_PC] == pc &&
        caller.registers.pc_address == guess->registers.pc_address)
        guess->flags = (uint8_t)((guess->flags & ~CURSOR_GUESSED) | CURSOR_INFERRED);
}
