/* Unwinds the same stack samples with our snapshot space and with libunwind's remote API, which is
 * driven as perf drives it, with its cache on. x86-64 only. */
#include "unspool.h"
#include "unspool/remote.h"

#include <dlfcn.h>
#include <elf.h>
#include <libunwind.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>

enum {
    SAMPLES = 256,
    DEPTH = 30,
    STACK_LIMIT = 16 << 10,
    REGISTERS = 17,
    ROUNDS = 9
};

struct sample {
    unspool_register registers[REGISTERS]; /* By DWARF number. */
    size_t size;
    char stack[STACK_LIMIT];
};

static struct sample samples[SAMPLES];
static struct sample *next_sample = samples;
static const char *stack_top;
static unspool_space *space;
static unw_addr_space_t peer;

static __attribute__((noinline)) void take_sample(void)
{
    static const int fields[REGISTERS] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                          REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                          REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    static ucontext_t context;
    getcontext(&context);
    for (int i = 0; i < REGISTERS; i++)
        next_sample->registers[i] = (unspool_register){i, context.uc_mcontext.gregs[fields[i]]};
    const char *sp = (const char *)context.uc_mcontext.gregs[REG_RSP];
    next_sample->size = (size_t)(stack_top - sp);
    if (next_sample->size > STACK_LIMIT)
        abort();
    memcpy(next_sample->stack, sp, next_sample->size);
    next_sample++;
}

/* Eight functions with frames of different sizes call one another at random. */
static void call_any(int depth);
#define LINK(size)                                                                                 \
    static __attribute__((noinline)) void link_##size(int depth)                                   \
    {                                                                                              \
        volatile char frame[size];                                                                 \
        frame[0] = 0;                                                                              \
        call_any(depth - 1);                                                                       \
        frame[1] = frame[0];                                                                       \
    }
LINK(8)
LINK(24)
LINK(40)
LINK(56)
LINK(72)
LINK(104)
LINK(136)
LINK(200)

static void call_any(int depth)
{
    static void (*const links[])(int) = {link_8,  link_24,  link_40,  link_56,
                                         link_72, link_104, link_136, link_200};
    if (depth == 0)
        take_sample();
    else
        links[random() % 8](depth);
}

static int add_module(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    (void)data;
    for (const Elf64_Phdr *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++) {
        const unspool_mapping mapping = {
            .size = sizeof mapping,
            .start = info->dlpi_addr + at->p_vaddr,
            .end = info->dlpi_addr + at->p_vaddr + at->p_memsz,
            .offset = at->p_offset,
            .path = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe",
        };
        if (at->p_type == PT_LOAD && at->p_flags & PF_X)
            unspool_space_add_mapping(space, &mapping);
    }
    return 0;
}

int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t *,
                                       unw_proc_info_t *, int, void *);

static int find_proc_info(unw_addr_space_t as, unw_word_t ip, unw_proc_info_t *info, int need,
                          void *sample)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)ip, &object) != 0)
        return -UNW_ENOINFO;
    const uint32_t *header = object.dlfo_eh_frame;
    unw_dyn_info_t table = {
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .start_ip = (unw_word_t)object.dlfo_map_start,
        .end_ip = (unw_word_t)object.dlfo_map_end,
        .u.rti = {.segbase = (unw_word_t)header,
                  .table_data = (unw_word_t)(header + 3),
                  .table_len = header[2]},
    };
    return UNW_OBJ(dwarf_search_unwind_table)(as, ip, &table, info, need, sample);
}

/* The tables are read in place, which favours libunwind: perf reads them from files. */
static int access_mem(unw_addr_space_t as, unw_word_t address, unw_word_t *value, int write,
                      void *argument)
{
    (void)as;
    (void)write;
    const struct sample *sample = argument;
    uint64_t offset = address - sample->registers[UNW_X86_64_RSP].value;
    memcpy(value, offset < sample->size ? sample->stack + offset : (char *)address, sizeof *value);
    return 0;
}

static int access_reg(unw_addr_space_t as, unw_regnum_t number, unw_word_t *value, int write,
                      void *sample)
{
    (void)as;
    (void)write;
    if (number >= REGISTERS)
        return -UNW_EBADREG;
    *value = ((const struct sample *)sample)->registers[number].value;
    return 0;
}

static void put_unwind_info(unw_addr_space_t as, unw_proc_info_t *info, void *sample)
{
    (void)as;
    (void)info;
    (void)sample;
}

static int no_dynamic_list(unw_addr_space_t as, unw_word_t *address, void *sample)
{
    (void)as;
    (void)address;
    (void)sample;
    return -UNW_ENOINFO;
}

static size_t walk_theirs(struct sample *sample, uint64_t *pcs)
{
    unw_cursor_t cursor;
    size_t count = 0;
    unw_init_remote(&cursor, peer, sample);
    do
        unw_get_reg(&cursor, UNW_REG_IP, &pcs[count++]);
    while (unw_step(&cursor) > 0);
    return count;
}

static size_t walk_ours(struct sample *sample, uint64_t *pcs)
{
    unspool_cursor cursor;
    size_t count = 0;
    unspool_cursor_init_registers(&cursor, space, sample->registers, REGISTERS, 0);
    unspool_cursor_set_stack(&cursor, unspool_cursor_sp(&cursor), sample->stack, sample->size);
    do
        pcs[count++] = unspool_cursor_pc(&cursor);
    while (unspool_step(&cursor) > 0);
    return count;
}

static double time_per_frame(size_t (*walk)(struct sample *, uint64_t *))
{
    struct timespec start, end;
    uint64_t pcs[4 * DEPTH];
    size_t frames = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < 4 * SAMPLES; i++)
        frames += walk(&samples[i % SAMPLES], pcs);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((double)(end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) /
           (double)frames;
}

static bool walks_agree(void)
{
    for (int i = 0; i < SAMPLES; i++) {
        uint64_t ours[4 * DEPTH], theirs[4 * DEPTH];
        size_t count = walk_ours(&samples[i], ours);
        if (count < DEPTH || walk_theirs(&samples[i], theirs) != count ||
            memcmp(ours, theirs, count * sizeof *ours) != 0)
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    (void)argc;
    stack_top = (const char *)argv;
    for (int i = 0; i < SAMPLES; i++)
        call_any(DEPTH);
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = no_dynamic_list,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg};
    peer = unw_create_addr_space(&accessors, 0);
    unw_set_caching_policy(peer, UNW_CACHE_GLOBAL);
    if (unspool_space_open_snapshot(UNSPOOL_ARCH_X86_64, NULL, &space) != 0)
        return 1;
    dl_iterate_phdr(add_module, NULL);
    if (!walks_agree()) {
        fputs("snapshots: the two unwinders disagree\n", stderr);
        return 1;
    }
    double ours = 1e9, theirs = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        double time = time_per_frame(walk_ours);
        ours = time < ours ? time : ours;
        time = time_per_frame(walk_theirs);
        theirs = time < theirs ? time : theirs;
    }
    printf("%-17s %7.2fx  %.1f against %.1f ns/frame (libunwind)\n", "snapshot", theirs / ours,
           ours, theirs);
    return 0;
}
