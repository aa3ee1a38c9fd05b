/* The calls that must see their caller's registers, and the jump that installs a frame's. */
#include "assembly.h"

/* struct capture, in arch.h. The size keeps the stack aligned for the call. */
#define WORD(slot) (8 * (slot))
#define SHADOW_STACK 224
#define CAPTURE_SIZE 240

/* Defines `name`, which calls `target` with the same arguments and a capture in `argument`. */
.macro capturing name, target, argument
begin_function \name
    mv t1, sp
    addi sp, sp, -CAPTURE_SIZE
    .cfi_def_cfa_offset CAPTURE_SIZE
    sd ra, WORD(0)(sp)
    .cfi_offset ra, WORD(0) - CAPTURE_SIZE
    sd t1, WORD(1)(sp)
    sd s0, WORD(2)(sp)
    sd ra, WORD(3)(sp)
    .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    sd s\number, WORD(\number + 3)(sp)
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    fsd fs\number, WORD(\number + 16)(sp)
    .endr
    sd zero, SHADOW_STACK(sp)
    mv \argument, sp
    call \target
    ld ra, WORD(0)(sp)
    .cfi_restore ra
    addi sp, sp, CAPTURE_SIZE
    .cfi_def_cfa_offset 0
    ret
end_function \name
.endm

    .hidden local_start_cursor, local_backtrace, local_seek_context, local_seek_context_from_here
    capturing unspool_cursor_init, local_start_cursor, a1
    capturing unspool_backtrace, local_backtrace, a4
    capturing local_seek_context_from_here, local_seek_context, a1

#define T1 6 /* Its DWARF number. */

    .hidden host_resume
begin_function host_resume
    mv t1, a0
    /* From here on, a signal handler that walks finds the target as this function's caller. */
    cfi_cfa_in_slots T1
    cfi_in_slot 1, T1, 0
    cfi_in_slot 8, T1, 2
    cfi_in_slot 9, T1, 4
    .irp number, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    cfi_in_slot (\number + 16), T1, (\number + 3)
    .endr
    .irp number, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    ld s\number, SLOT(\number + 3)(t1)
    .cfi_restore s\number
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
    fld fs\number, SLOT(\number + 16)(t1)
    .endr
    .irp number, 0, 3, 4, 5, 6
    ld t\number, SLOT(\number + 29)(t1)
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    ld a\number, SLOT(\number + 36)(t1)
    .endr
    ld s0, SLOT(2)(t1)
    .cfi_restore s0
    ld ra, SLOT(3)(t1)
    /* Once the stack pointer moves, a signal may overwrite `words`: read the pc first. */
    ld t2, SLOT(0)(t1)
    .cfi_register ra, t2
    ld sp, SLOT(1)(t1)
    .cfi_def_cfa sp, 0
    jr t2 /* Zicfilp asks for no landing pad after a jump through t2. */
end_function host_resume
