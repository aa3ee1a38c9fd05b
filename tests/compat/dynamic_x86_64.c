/* _U_dyn_register, with code and tables generated as a JIT compiler would. */
#define UNW_LOCAL_ONLY
#include <libunwind.h>

#include <string.h>
#include <sys/mman.h>

#include "support/live.h"

enum {
    FUNCTIONS = 2,
    CODE_SIZE = 16,
    RETURN_OFFSET = 6
};

struct fde {
    uint32_t length;
    uint32_t cie;
    int32_t start;
    uint32_t size;
    uint8_t program[8];
    uint32_t gap[2]; /* So that the entries are no section, and only the table leads to them. */
};

struct unit {
    uint8_t code[FUNCTIONS][CODE_SIZE];
    uint8_t cie[24];
    uint32_t gap[2];
    struct fde fdes[FUNCTIONS];
    int32_t table[FUNCTIONS][2];
};

static struct unit *unit;

static int32_t distance(const void *from, const void *to)
{
    return (int32_t)((const char *)to - (const char *)from);
}

/* Each function takes `frame` bytes of stack, calls its argument and returns. */
static unw_dyn_info_t generate(uint8_t frame, const char *name)
{
    if (!unit)
        unit = mmap(NULL, sizeof(*unit), PROT_READ | PROT_WRITE | PROT_EXEC,
                    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(unit != MAP_FAILED);

    /* "zR" with pc-relative addresses; the CFA is rsp+8, and the return address is just below. */
    const uint8_t cie[24] = {20, 0, 0,    0,  0, 0,    0,    0, 1, 'z',  'R',
                             0,  1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1};
    /* sub $frame, %rsp; call *%rdi; add $frame, %rsp; ret */
    const uint8_t code[] = {0x48, 0x83, 0xec, frame, 0xff, 0xd7, 0x48, 0x83, 0xc4, frame, 0xc3};
    memcpy(unit->cie, cie, sizeof(cie));
    for (int i = 0; i < FUNCTIONS; i++) {
        struct fde *fde = &unit->fdes[i];
        memcpy(unit->code[i], code, sizeof(code));
        *fde = (struct fde){.length = 20,
                            .cie = (uint32_t)distance(unit->cie, &fde->cie),
                            .start = distance(&fde->start, unit->code[i]),
                            .size = sizeof(code),
                            .program = {0, 0x44, 0x0e, (uint8_t)(frame + 8), 0x46, 0x0e, 8}};
        unit->table[i][0] = distance(unit, unit->code[i]);
        unit->table[i][1] = distance(unit, fde);
    }
    return (unw_dyn_info_t){.start_ip = (uintptr_t)unit->code,
                            .end_ip = (uintptr_t)unit->code + sizeof(unit->code),
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.name_ptr = (uintptr_t)name,
                                      .segbase = (uintptr_t)unit,
                                      .table_len = sizeof(unit->table) / sizeof(unw_word_t),
                                      .table_data = (uintptr_t)unit->table}};
}

static uintptr_t root;
static const char *expected_name;

static KEEP void check_generated_caller(void)
{
    unw_context_t context;
    unw_cursor_t cursor;
    unw_getcontext(&context);
    unw_init_local(&cursor, &context);
    CHECK_EQUAL(unw_step(&cursor), 1);

    char name[32];
    unw_word_t offset;
    CHECK_EQUAL(unw_get_proc_name(&cursor, name, sizeof(name), &offset), 0);
    CHECK(strcmp(name, expected_name) == 0);
    CHECK_EQUAL(offset, RETURN_OFFSET);
    unw_proc_info_t info;
    CHECK_EQUAL(unw_get_proc_info(&cursor, &info), 0);
    CHECK_EQUAL(info.start_ip, RETURN_ADDRESS() - RETURN_OFFSET);

    unw_word_t pc;
    CHECK_EQUAL(unw_step(&cursor), 1);
    CHECK_EQUAL(unw_step(&cursor), 1);
    unw_get_reg(&cursor, UNW_REG_IP, &pc);
    CHECK_EQUAL(pc, root);

    void *pcs[8];
    CHECK(unw_backtrace(pcs, LENGTH(pcs)) > 3);
    CHECK_EQUAL((uintptr_t)pcs[3], root);
}

static KEEP void run_each(const char *name)
{
    root = RETURN_ADDRESS();
    expected_name = name;
    for (int i = 0; i < FUNCTIONS; i++)
        ((void (*)(void (*)(void)))(uintptr_t)unit->code[i])(check_generated_caller);
    NO_TAIL_CALL();
}

static bool is_known(void)
{
    unw_proc_info_t info;
    return unw_get_proc_info_by_ip(unw_local_addr_space, (uintptr_t)unit->code, &info, NULL) == 0;
}

static void every_table_format_gives_whole_named_walks(void)
{
    const int formats[] = {UNW_INFO_FORMAT_REMOTE_TABLE, UNW_INFO_FORMAT_TABLE,
                           UNW_INFO_FORMAT_IP_OFFSET};
    for (size_t i = 0; i < LENGTH(formats); i++) {
        unw_dyn_info_t info = generate(24, "generated");
        info.format = formats[i];
        _U_dyn_register(&info);
        run_each("generated");
        _U_dyn_cancel(&info);
        CHECK(!is_known());
    }
}

static void a_table_may_have_64_bit_fields(void)
{
    unw_dyn_info_t info = generate(24, "wide");
    static int64_t table[FUNCTIONS][2];
    for (int i = 0; i < FUNCTIONS; i++) {
        table[i][0] = (intptr_t)unit->code[i];
        table[i][1] = (intptr_t)&unit->fdes[i];
    }
    info.format = UNW_INFO_FORMAT_REMOTE_TABLE_64;
    info.u.rti.segbase = 0;
    info.u.rti.table_data = (uintptr_t)table;
    info.u.rti.table_len = sizeof(table) / sizeof(unw_word_t);
    _U_dyn_register(&info);
    run_each("wide");
}

/* Lays a registration out as releases before 1.6 and after 1.8 do, with no memory after it. */
static unw_dyn_info_t *without_load_offset(const unw_dyn_info_t *info)
{
    const size_t page = 4096, head = offsetof(unw_dyn_info_t, load_offset);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && mprotect(pages + page, page, PROT_NONE) == 0);
    memcpy(pages + page - sizeof(info->u), &info->u, sizeof(info->u));
    return memcpy(pages + page - sizeof(info->u) - head, info, head);
}

static void both_layouts_of_a_registration_are_understood(void)
{
    unw_dyn_info_t table = generate(24, "short");
    unw_dyn_info_t *info = without_load_offset(&table);
    _U_dyn_register(info);
    run_each("short");
    _U_dyn_cancel(info);
    CHECK(!is_known());

    table = generate(40, NULL);
    table.load_offset = 0x5a5a5a5a; /* Programs written before it was added leave it unset. */
    _U_dyn_register(&table);
    const unw_dyn_info_t name = {
        .start_ip = table.start_ip,
        .end_ip = table.end_ip,
        .format = UNW_INFO_FORMAT_DYNAMIC,
        .u.pi = {.name_ptr = (uintptr_t) "named", .handler = (uintptr_t)is_known}};
    _U_dyn_register(without_load_offset(&name));
    run_each("named");
}

static void replaced_code_is_walked_by_its_own_rules(void)
{
    unw_dyn_info_t first = generate(24, "first");
    _U_dyn_register(&first);
    run_each("first");
    _U_dyn_cancel(&first);

    unw_dyn_info_t second = generate(88, "second");
    _U_dyn_register(&second);
    run_each("second");

    /* Not cancelled this time, so the newest must win. */
    unw_dyn_info_t third = generate(56, "third");
    _U_dyn_register(&third);
    run_each("third");
    _U_dyn_cancel(&second);
    _U_dyn_cancel(&second);
    run_each("third");
}

static void a_name_and_a_table_registered_apart_are_joined(void)
{
    for (int name_first = 0; name_first < 2; name_first++) {
        unw_dyn_info_t table = generate(40, NULL);
        unw_dyn_info_t name = {.start_ip = table.start_ip,
                               .end_ip = table.end_ip,
                               .format = UNW_INFO_FORMAT_DYNAMIC,
                               .u.pi.name_ptr = (uintptr_t) "joined"};
        _U_dyn_register(name_first ? &name : &table);
        _U_dyn_register(name_first ? &table : &name);
        run_each("joined");
        _U_dyn_cancel(&name);
        _U_dyn_cancel(&table);
        CHECK(!is_known());
    }
}

static void a_table_needs_no_valid_name(void)
{
    unw_dyn_info_t info = generate(24, (const char *)8);
    _U_dyn_register(&info);
    CHECK(is_known());
}

static void a_damaged_table_registers_nothing(void)
{
    unw_dyn_info_t info = generate(24, "damaged");
    unit->fdes[1].cie = 0x7ffffff0;
    _U_dyn_register(&info);
    CHECK(!is_known());
    _U_dyn_cancel(&info);

    info.u.rti.table_data = 8;
    _U_dyn_register(&info);
    CHECK(!is_known());
    _U_dyn_cancel(&info);
}

int main(int argc, char **argv)
{
    static const struct live_case cases[] = {
        LIVE_CASE(every_table_format_gives_whole_named_walks),
        LIVE_CASE(a_table_may_have_64_bit_fields),
        LIVE_CASE(both_layouts_of_a_registration_are_understood),
        LIVE_CASE(replaced_code_is_walked_by_its_own_rules),
        LIVE_CASE(a_name_and_a_table_registered_apart_are_joined),
        LIVE_CASE(a_table_needs_no_valid_name),
        LIVE_CASE(a_damaged_table_registers_nothing),
    };
    return live_main(argc, argv, cases, LENGTH(cases));
}
