/* `cp new.so old.so` first cuts the file short. That drops even the private copies of its pages, so
 * what the loader wrote there is undone. The file's times prove nothing, since `touch` changes them
 * too. */
#include "space/overwrite.h"

#include "os/system.h"
#include "space/space.h"

#include <sys/auxv.h>

enum {
    DYNAMIC_ENTRIES_MAX = 4096
};

/* The values of those entries of a dynamic section, or 0. */
struct dynamic_facts {
    bool is_unreadable;
    uint64_t names;
    uint64_t array; /* Of constructors or destructors, if it is not empty. */
    uint64_t call_relocations;
};

static bool read_word(const unspool_space *space, uint64_t address, uint64_t *word)
{
    return space_read_number(space, address, space->arch->word_size, word) == 0;
}

static struct dynamic_facts read_dynamic(const unspool_space *space, uint64_t at)
{
    const uint64_t word_size = space->arch->word_size;
    struct dynamic_facts facts = {0};
    uint64_t array = 0;
    for (unsigned i = 0; i < DYNAMIC_ENTRIES_MAX && !facts.array; i++, at += 2 * word_size) {
        uint64_t tag, value;
        facts.is_unreadable =
            !read_word(space, at, &tag) || !read_word(space, at + word_size, &value);
        if (facts.is_unreadable || tag == DT_NULL)
            break;
        /* Linkers put an array's size just after its address. */
        if ((tag == DT_INIT_ARRAYSZ || tag == DT_FINI_ARRAYSZ) && value >= word_size)
            facts.array = array;
        array = tag == DT_INIT_ARRAY || tag == DT_FINI_ARRAY ? value : 0;
        facts.names = tag == DT_STRTAB ? value : facts.names;
        facts.call_relocations = tag == DT_JMPREL ? value : facts.call_relocations;
    }
    return facts;
}

static bool lacks_bias(const struct module_layout *layout, uint64_t address)
{
    return address < layout->start && address < layout->end - layout->bias;
}

/* Tests a word in which the loader puts a function's address. The file has 0 there, or lacks the
 * bias. A function of a program that is not position-independent is as low, but can be read. */
static bool is_unrelocated(const struct module *module, uint64_t word)
{
    return lacks_bias(&module->layout, word) && !read_word(module->space, word, &word);
}

/* glibc adds the bias to the entries of every writable dynamic section, its own too. musl does not,
 * nor does glibc on RISC-V. */
static NOINLINE bool should_have_bias(const struct module *module, uint64_t loader)
{
    const unspool_space *space = module->space;
    struct arena arena = {0};
    struct elf elf;
    struct elf_segment dynamic;
    const bool is_writable =
        module->layout.header &&
        module_open_image(&module->layout, &elf, &space->memory, &arena) == 0 &&
        elf_find_segment(&elf, PT_DYNAMIC, &dynamic) && dynamic.flags & PF_W;
    const bool has_loader = loader && elf_open_image(&elf, &space->memory, loader, &arena) == 0 &&
                            elf_find_segment(&elf, PT_DYNAMIC, &dynamic);
    arena_release(&arena);
    return is_writable && has_loader &&
           read_dynamic(space, loader + dynamic.address).names > loader;
}

bool module_seems_overwritten(const struct module *module, uint64_t loader)
{
    const struct module_layout *layout = &module->layout;
    const unspool_space *space = module->space;
    if (layout->dynamic.size == 0 || layout->bias == 0)
        return false;
    const struct dynamic_facts facts = read_dynamic(space, layout->dynamic.address);
    uint64_t slot, word;
    if (facts.array)
        return read_word(space, layout->bias + facts.array, &word) && is_unrelocated(module, word);
    /* The mappings keep their old offsets, so in a file of another shape this is no dynamic
     * section. */
    if (facts.is_unreadable || !facts.names)
        return read_word(space, layout->start, &word);
    if (!lacks_bias(layout, facts.names))
        return false;
    /* The slot of a call holds 0 if it is to a weak function that is missing. */
    if (facts.call_relocations && read_word(space, layout->bias + facts.call_relocations, &slot) &&
        read_word(space, layout->bias + slot, &word) && word)
        return is_unrelocated(module, word);
    return should_have_bias(module, loader);
}

static bool has_other_build_id(const struct module *module)
{
    const struct module_layout *layout = &module->layout;
    struct build_id now = layout->build_id;
    return layout->build_id_address && now.size > 0 &&
           unspool_space_read(module->space, layout->build_id_address, now.bytes, now.size) == 0 &&
           !build_id_equal(&now, &layout->build_id);
}

bool module_is_overwritten(const struct module *module)
{
    return module->can_be_truncated &&
           (module->has_lost_code || has_other_build_id(module) ||
            module_seems_overwritten(module, system_auxiliary(AT_BASE)));
}

/* Only this process's modules can be truncated, and their backend attaches nothing else. */
bool module_has_own_build_id(struct module *module)
{
    static struct module_attachment checked;
    if (!module->can_be_truncated || module_attachment(module, MODULE_BACKEND))
        return true;
    return (has_other_build_id(module) ||
            !module_seems_overwritten(module, system_auxiliary(AT_BASE))) &&
           module_attach(module, MODULE_BACKEND, &checked);
}
