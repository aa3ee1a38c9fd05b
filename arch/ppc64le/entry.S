/* The calls that must see their caller's registers, and the jump that installs a frame's. */
#include "assembly.h"
#include "global_entry.h"

/* The slots of description.c. */
#define HIGH(number) (34 - (number))
#define F(number) ((number) + 2)
#define LOW(number) ((number) + 20)
#define HOME(index) SLOT(44 + (index))

/* struct capture, in arch.h, above the linkage area. Its shadow stack comes before slot 28. */
#define CAPTURE 32
#define WORD(slot) (CAPTURE + 8 * (slot))
#define SHADOW_STACK WORD(28)
#define LATE_WORD(slot) WORD((slot) + 1)
#define FRAME_SIZE 352

#define LINK 65 /* Its DWARF number. */

/* Defines `name`, which calls `target` with the same arguments and a capture in `argument`. */
.macro capturing name, target, argument
begin_function \name
    global_entry \name
    mflr 0
    mr 11, 1
    std 0, 16(1)
    stdu 1, -FRAME_SIZE(1)
    .cfi_def_cfa_offset FRAME_SIZE
    .cfi_offset LINK, 16
    std 0, WORD(0)(1)
    std 11, WORD(1)(1)
    std 31, WORD(2)(1)
    std 0, WORD(3)(1)
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    std \number, WORD(HIGH(\number))(1)
    .endr
    .irp number, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25
    stfd \number, WORD(F(\number))(1)
    .endr
    .irp number, 26, 27, 28, 29, 30, 31
    stfd \number, LATE_WORD(F(\number))(1)
    .endr
    .irp number, 14, 15, 16, 17, 18
    std \number, LATE_WORD(LOW(\number))(1)
    .endr
    li 0, 0
    std 0, SHADOW_STACK(1)
    addi \argument, 1, CAPTURE
    bl \target
    nop
    addi 1, 1, FRAME_SIZE
    .cfi_def_cfa_offset 0
    ld 0, 16(1)
    mtlr 0
    .cfi_restore LINK
    blr
end_function \name
.endm

    .hidden local_start_cursor, local_backtrace, local_seek_context, local_seek_context_from_here
    capturing unspool_cursor_init, local_start_cursor, 4
    capturing unspool_backtrace, local_backtrace, 7
    capturing local_seek_context_from_here, local_seek_context, 4

/* Runs an instruction on the address in r7, if the untracked register `index` has a home. */
.macro if_saved index, instruction:vararg
    ld 7, HOME(\index)(12)
    cmpdi 7, 0
    beq 1f
    \instruction
1:
.endm

.macro load_field mask
    lwz 8, 0(7)
    mtocrf \mask, 8
.endm

    .hidden host_resume
begin_function host_resume
    mr 12, 3
    /* From here on, a signal handler that walks finds the target as this function's caller. */
    cfi_cfa_in_slots 12
    cfi_in_slot LINK, 12, 0
    cfi_in_slot 31, 12, 2
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    cfi_in_slot \number, 12, HIGH(\number)
    .endr
    .irp number, 14, 15, 16, 17, 18
    cfi_in_slot \number, 12, LOW(\number)
    .endr
    .irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
    ld \number, SLOT(HIGH(\number))(12)
    .cfi_restore \number
    .endr
    .irp number, 14, 15, 16, 17, 18
    ld \number, SLOT(LOW(\number))(12)
    .cfi_restore \number
    .endr
    ld 31, SLOT(2)(12)
    .cfi_restore 31
    .irp number, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    lfd \number, SLOT(F(\number))(12)
    .endr
    if_saved 0, load_field 0x20
    if_saved 1, load_field 0x10
    if_saved 2, load_field 0x08
    .irp number, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
    if_saved (\number - 17), lvx \number, 0, 7
    .endr
    if_saved 15, ld 2, 0(7)
    ld 3, SLOT(40)(12)
    ld 4, SLOT(41)(12)
    ld 11, SLOT(42)(12)
    ld 0, SLOT(39)(12)
    /* Once the stack pointer moves, a signal may overwrite `words`: read the rest first. */
    ld 6, SLOT(43)(12)
    ld 5, SLOT(0)(12)
    mtctr 5
    ld 7, SLOT(3)(12)
    mtlr 7
    .cfi_restore LINK
    ld 1, SLOT(1)(12)
    .cfi_def_cfa 1, 0
    mr 12, 6
    bctr
end_function host_resume
