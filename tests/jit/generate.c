/* Copies a template from templates.S, and describes it to the CFI builder. */
#include "generate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The offset of the end of each step. */
struct pattern {
    uint32_t locals_size;
    uint32_t record_pushed;
    uint32_t frame_set;
    uint32_t locals_reserved;
    uint32_t root_saved;
    uint32_t called;
    uint32_t result_set;
    uint32_t root_restored;
    uint32_t locals_freed;
    uint32_t record_popped;
    uint32_t size;
    _Alignas(GENERATED_SIZE) uint8_t code[GENERATED_SIZE];
};

extern const struct pattern templates[];

#if defined(__x86_64__)
#define TARGET UNSPOOL_ARCH_X86_64, .root = 3
#elif defined(__i386__)
#define TARGET UNSPOOL_ARCH_I386, .root = 3
#elif defined(__aarch64__)
#define TARGET UNSPOOL_ARCH_AARCH64, .root = 19, .has_link = true
#elif defined(__riscv)
#define TARGET UNSPOOL_ARCH_RISCV64, .root = 9, .has_link = true
#elif defined(__powerpc64__)
#define TARGET UNSPOOL_ARCH_PPC64LE, .root = 14, .linkage_size = 32, .link_slot = 16
#elif defined(__s390x__)
#define TARGET UNSPOOL_ARCH_S390X, .root = 6, .linkage_size = 160, .link_slot = 112
#elif defined(__arm__)
#define TARGET UNSPOOL_ARCH_ARM, .root = 4, .has_link = true
#endif

static const struct {
    unspool_arch arch;
    int root;
    bool has_link;
    /* Where there is a back chain: what each frame lends its callee, and the return address's place
     * in that. */
    uint8_t linkage_size;
    uint8_t link_slot;
} target = {TARGET};

/* Where the caller's value of the root's register is saved, from the stack pointer. */
#define ROOT_SLOT (target.linkage_size + 8)

int root_register(void)
{
    return target.root;
}

uint8_t *generate_map(size_t count)
{
    void *pages = mmap(NULL, count * GENERATED_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        abort();
    return pages;
}

static void describe(unspool_cfi_builder *cfi, const struct pattern *pattern)
{
    if (target.has_link)
        unspool_cfi_builder_push(cfi, pattern->record_pushed, UNSPOOL_REGISTER_LINK);
    if (target.linkage_size)
        unspool_cfi_builder_save(cfi, pattern->record_pushed, UNSPOOL_REGISTER_LINK,
                                 target.link_slot);
    else
        unspool_cfi_builder_push(cfi, pattern->record_pushed, UNSPOOL_REGISTER_FP);
    unspool_cfi_builder_grow(cfi, pattern->locals_reserved, (int32_t)pattern->locals_size);
    unspool_cfi_builder_save(cfi, pattern->root_saved, target.root, ROOT_SLOT);
    unspool_cfi_builder_restore(cfi, pattern->root_restored, target.root);
    unspool_cfi_builder_grow(cfi, pattern->locals_freed, -(int32_t)pattern->locals_size);
    if (target.linkage_size)
        unspool_cfi_builder_restore(cfi, pattern->record_popped, UNSPOOL_REGISTER_LINK);
    else
        unspool_cfi_builder_pop(cfi, pattern->record_popped, UNSPOOL_REGISTER_FP);
    if (target.has_link)
        unspool_cfi_builder_pop(cfi, pattern->record_popped, UNSPOOL_REGISTER_LINK);
}

void generate(struct generated *function, uint8_t *place, enum shape shape, uintptr_t personality)
{
    const struct pattern *pattern = &templates[shape];
    uint64_t start = (uintptr_t)place;
    memcpy(place, pattern->code, pattern->size);
    __builtin___clear_cache((char *)place, (char *)place + pattern->size);
    *function = (struct generated){
        .call = (generated_function *)(uintptr_t)place,
        .code = {.size = sizeof function->code, .start = start, .end = start + pattern->size},
        .return_address = start + pattern->called,
        .landing_pad = start + pattern->result_set,
        .frame_size =
            pattern->locals_size + (target.linkage_size ? 0 : 2 * (uint32_t)sizeof(void *)),
    };
    if (shape == SHAPE_FRAME_POINTER) {
        function->code.flags = UNSPOOL_JIT_FRAME_POINTER;
        return;
    }

    unspool_cfi_builder cfi;
    unspool_cfi_builder_init(&cfi, target.arch, function->eh_frame, sizeof function->eh_frame);
    describe(&cfi, pattern);
    if (personality)
        unspool_cfi_builder_set_personality(&cfi, personality, (uintptr_t)function);
    int size = unspool_cfi_builder_finish(&cfi, start, function->code.end);
    if (size < 0)
        abort();
    function->code.eh_frame = function->eh_frame;
    function->code.eh_frame_size = (size_t)size;
}

static int step_by_frame_size(void *data, unspool_cursor *cursor)
{
    const struct generated *function = data;
    uintptr_t sp = (uintptr_t)unspool_cursor_sp(cursor);
    const uintptr_t *cfa = (const uintptr_t *)(sp + function->frame_size);
    uintptr_t pc = target.linkage_size ? cfa[target.link_slot / sizeof *cfa] : cfa[-1];
    if (unspool_cursor_set_location(cursor, target.root, sp + (uintptr_t)ROOT_SLOT) != 0 ||
        (!target.linkage_size &&
         unspool_cursor_set_location(cursor, UNSPOOL_REGISTER_FP, (uintptr_t)&cfa[-2]) != 0) ||
        unspool_cursor_set_register(cursor, UNSPOOL_REGISTER_PC, pc) != 0 ||
        unspool_cursor_set_register(cursor, UNSPOOL_REGISTER_SP, (uintptr_t)cfa) != 0)
        abort();
    return 1;
}

void generate_use_hook(struct generated *function)
{
    function->code.eh_frame = NULL;
    function->code.eh_frame_size = 0;
    function->code.step = step_by_frame_size;
    function->code.data = function;
}
