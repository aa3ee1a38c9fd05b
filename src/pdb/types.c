/* Spells the names of inlined functions and the parameters of any, from CodeView's type records.
 * Types are written as a demangler writes them, so that they read the same on every system. */
#include "pdb/pdb.h"

#include "arch.h"
#include "base/container/sort.h"

enum {
    LF_MODIFIER = 0x1001,
    LF_POINTER = 0x1002,
    LF_PROCEDURE = 0x1008,
    LF_MFUNCTION = 0x1009,
    LF_ARGLIST = 0x1201,
    LF_ARRAY = 0x1503,
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_STRING_ID = 0x1605,
    LF_NUMERIC = 0x8000,

    TYPES_HEADER_SIZE = 56,
    TYPES_HASH_STREAM_FIELD = 20,
    TYPES_LANDMARKS_FIELD = 40,
    RECORDS_BETWEEN_LANDMARKS = 4096, /* Twice what 8 KiB of the smallest records would be. */

    FIRST_RECORD_INDEX = 0x1000, /* Below it, an index is a basic type or a pointer to one. */
    BASIC_TYPE_MASK = 0xff,
    TYPE_NULLPTR = 0x103,
    MODIFIER_CONST = 1,
    MODIFIER_VOLATILE = 2,
    POINTER_MODE_SHIFT = 5,
    POINTER_MODE_MASK = 7,
    POINTER_IS_CONST = 1 << 10,
};

enum pointer_mode {
    POINTER_PLAIN,
    POINTER_REFERENCE,
    POINTER_TO_DATA_MEMBER,
    POINTER_TO_METHOD,
    POINTER_RVALUE_REFERENCE,
};

/* What a name in `pdb->names` is of. */
enum name_kind {
    NAME_OF_INLINEE,
    NAME_OF_INLINEE_WITH_PARAMETERS,
    NAME_OF_PROCEDURE,
    NAME_KINDS
};

int pdb_types_open(struct pdb *pdb, struct pdb_types *types, uint32_t stream)
{
    int error = msf_open_stream(pdb->msf, stream, &types->bytes, pdb->arena);
    if (error || types->bytes.size == 0)
        return error;
    struct reader in = region_reader(&types->bytes, 0, TYPES_HEADER_SIZE);
    read_u32(&in); /* The version. */
    types->header_size = read_u32(&in);
    types->first_index = read_u32(&in);
    reader_seek(&in, TYPES_HASH_STREAM_FIELD);
    error = msf_open_stream(pdb->msf, read_u16(&in), &types->hashes, pdb->arena);
    reader_seek(&in, TYPES_LANDMARKS_FIELD);
    uint32_t offset = read_u32(&in);
    types->landmarks = region_reader(&types->hashes, offset, read_u32(&in));
    return error || !in.overrun ? error : UNSPOOL_ERROR_BAD_DEBUG_INFO;
}

static uint64_t landmark_index(const void *landmarks, size_t position)
{
    struct reader in = *(const struct reader *)landmarks;
    reader_seek(&in, position * sizeof(uint64_t));
    return read_u32(&in);
}

/* Records vary in size, so one is reached from the landmark before it. */
static NOINLINE struct reader record_find(struct pdb *pdb, const struct pdb_types *types,
                                          uint32_t index, uint16_t *kind)
{
    struct reader in = types->landmarks;
    size_t rank = keys_rank(&in, reader_left(&in) / sizeof(uint64_t), landmark_index, index);
    uint32_t at = types->first_index;
    uint64_t offset = types->header_size;
    if (rank > 0) {
        reader_seek(&in, (rank - 1) * sizeof(uint64_t));
        at = read_u32(&in);
        offset += read_u32(&in);
    }
    if (index - at >= RECORDS_BETWEEN_LANDMARKS)
        offset = UINT64_MAX;
    for (; at < index && offset < types->bytes.size; at++) {
        in = region_reader(&types->bytes, offset, sizeof(uint16_t));
        offset += sizeof(uint16_t) + read_u16(&in);
    }
    in = pdb_record_at(&types->bytes, offset, kind);
    pdb_check(pdb, in.overrun ? UNSPOOL_ERROR_BAD_DEBUG_INFO : 0);
    return in;
}

static const char *basic_type_name(uint32_t index)
{
    static const struct {
        uint8_t number;
        char name[19];
    } basics[] = {
        {0x00, "..."},
        {0x03, "void"},
        {0x08, "HRESULT"},
        {0x10, "signed char"},
        {0x11, "short"},
        {0x12, "long"},
        {0x13, "long long"},
        {0x14, "__int128"},
        {0x20, "unsigned char"},
        {0x21, "unsigned short"},
        {0x22, "unsigned long"},
        {0x23, "unsigned long long"},
        {0x24, "unsigned __int128"},
        {0x30, "bool"},
        {0x40, "float"},
        {0x41, "double"},
        {0x42, "long double"},
        {0x68, "signed char"},
        {0x69, "unsigned char"},
        {0x70, "char"},
        {0x71, "wchar_t"},
        {0x72, "short"},
        {0x73, "unsigned short"},
        {0x74, "int"},
        {0x75, "unsigned int"},
        {0x76, "long long"},
        {0x77, "unsigned long long"},
        {0x78, "__int128"},
        {0x79, "unsigned __int128"},
        {0x7a, "char16_t"},
        {0x7b, "char32_t"},
        {0x7c, "char8_t"},
    };
    for (size_t i = 0; i < COUNT_OF(basics); i++)
        if (basics[i].number == (index & BASIC_TYPE_MASK))
            return basics[i].name;
    return "?";
}

/* Passes over a number that is 16 bits, unless those name a wider type for it. */
static void numeric_skip(struct reader *in)
{
    static const uint8_t sizes[] = {1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8};
    unsigned leaf = read_u16(in);
    if (leaf >= LF_NUMERIC)
        read_bytes(in, leaf - LF_NUMERIC < sizeof sizes ? sizes[leaf - LF_NUMERIC] : UINT64_MAX);
}

struct speller {
    struct pdb *pdb;
    struct text text;
    unsigned depth;
    unsigned steps; /* Types can share parts, so a few records may spell a vast name. */
};

static void type_add(struct speller *out, uint32_t index);

/* Adds the parameters of a function type, from its record. */
static void parameters_add(struct speller *out, struct reader in, uint16_t kind)
{
    if (kind != LF_PROCEDURE && kind != LF_MFUNCTION)
        return;
    /* Its result, its class and `this` if it is a method, its convention and a count. */
    read_bytes(&in, (kind == LF_MFUNCTION ? 4 : 2) * sizeof(uint32_t));
    in = record_find(out->pdb, &out->pdb->types, read_u32(&in), &kind);
    text_add(&out->text, "(");
    uint32_t count = kind == LF_ARGLIST ? read_u32(&in) : 0;
    for (uint32_t i = 0; i < count && !in.overrun && !text_is_truncated(&out->text); i++) {
        text_add(&out->text, i > 0 ? ", " : "");
        type_add(out, read_u32(&in));
    }
    text_add(&out->text, ")");
}

static void pointer_add(struct speller *out, struct reader in)
{
    uint32_t target = read_u32(&in);
    uint32_t attributes = read_u32(&in);
    uint32_t mode = attributes >> POINTER_MODE_SHIFT & POINTER_MODE_MASK;
    uint16_t kind = 0;
    struct reader function = reader_failed();
    if (target >= FIRST_RECORD_INDEX)
        function = record_find(out->pdb, &out->pdb->types, target, &kind);
    bool is_function = kind == LF_PROCEDURE || kind == LF_MFUNCTION;
    bool is_member = mode == POINTER_TO_DATA_MEMBER || mode == POINTER_TO_METHOD;
    struct reader result = function;
    type_add(out, is_function ? read_u32(&result) : target);
    text_add(&out->text, is_function ? " (" : is_member ? " " : "");
    if (is_member) {
        type_add(out, read_u32(&in));
        text_add(&out->text, "::");
    }
    text_add(&out->text, mode == POINTER_REFERENCE          ? "&"
                         : mode == POINTER_RVALUE_REFERENCE ? "&&"
                                                            : "*");
    /* A parameter's own const is no part of its function's type. */
    text_add(&out->text, attributes & POINTER_IS_CONST && out->depth > 1 ? " const" : "");
    text_add(&out->text, is_function ? ")" : "");
    parameters_add(out, function, kind);
}

static void record_add(struct speller *out, struct reader in, uint16_t kind)
{
    if (kind == LF_POINTER) {
        pointer_add(out, in);
    } else if (kind == LF_MODIFIER) {
        type_add(out, read_u32(&in));
        uint16_t modifiers = out->depth > 1 ? read_u16(&in) : 0;
        text_add(&out->text, modifiers & MODIFIER_CONST ? " const" : "");
        text_add(&out->text, modifiers & MODIFIER_VOLATILE ? " volatile" : "");
    } else if (kind == LF_ARRAY) {
        type_add(out, read_u32(&in));
        text_add(&out->text, "[]");
    } else if (kind >= LF_CLASS && kind <= LF_ENUM) {
        /* A count and flags, and then the indexes of its fields and the like. */
        read_bytes(&in, (kind == LF_UNION ? 2 : kind == LF_ENUM ? 3 : 4) * sizeof(uint32_t));
        if (kind != LF_ENUM)
            numeric_skip(&in);
        text_add(&out->text, read_string(&in));
    } else {
        text_add(&out->text, "?");
    }
}

static void type_add(struct speller *out, uint32_t index)
{
    if (index == TYPE_NULLPTR) {
        text_add(&out->text, "decltype(nullptr)");
    } else if (index < FIRST_RECORD_INDEX) {
        text_add(&out->text, basic_type_name(index));
        text_add(&out->text, index > BASIC_TYPE_MASK ? "*" : "");
    } else if (out->depth == PDB_TYPE_DEPTH_MAX || out->steps++ >= PDB_TYPE_STEPS_MAX) {
        text_add(&out->text, "...");
    } else {
        uint16_t kind;
        struct reader in = record_find(out->pdb, &out->pdb->types, index, &kind);
        out->depth++;
        record_add(out, in, kind);
        out->depth--;
    }
}

static void signature_add(struct speller *out, uint32_t type)
{
    uint16_t kind;
    if (type < FIRST_RECORD_INDEX)
        return;
    struct reader in = record_find(out->pdb, &out->pdb->types, type, &kind);
    parameters_add(out, in, kind);
}

/* Returns the function's type. */
static uint32_t inlinee_add(struct speller *out, uint32_t id)
{
    uint16_t kind;
    struct reader in = record_find(out->pdb, &out->pdb->ids, id, &kind);
    if (!pdb_check(out->pdb,
                   kind == LF_FUNC_ID || kind == LF_MFUNC_ID ? 0 : UNSPOOL_ERROR_BAD_DEBUG_INFO))
        return 0;
    uint32_t scope = read_u32(&in);
    uint32_t type = read_u32(&in);
    if (kind == LF_MFUNC_ID) {
        type_add(out, scope);
    } else if (scope != 0) {
        struct reader namespace = record_find(out->pdb, &out->pdb->ids, scope, &kind);
        read_u32(&namespace); /* The earlier parts of a very long one. */
        text_add(&out->text, kind == LF_STRING_ID ? read_string(&namespace) : "?");
    }
    text_add(&out->text, out->text.length > 0 ? "::" : "");
    text_add(&out->text, read_string(&in));
    return type;
}

/* Returns the kept name for a key. If there is none, it readies the speller to make one. */
static const char *name_start(struct speller *out, struct pdb *pdb, uint64_t key)
{
    if (!pdb->spelling)
        pdb->spelling = arena_allocate(pdb->arena, PDB_NAME_SIZE_MAX);
    pdb_check(pdb, pdb->spelling ? 0 : UNSPOOL_ERROR_NO_MEMORY);
    *out = (struct speller){pdb, text_over(pdb->spelling, pdb->spelling ? PDB_NAME_SIZE_MAX : 0), 0,
                            0};
    return map_get(&pdb->names, key);
}

static const char *name_keep(struct speller *out, uint64_t key)
{
    struct pdb *pdb = out->pdb;
    if (!pdb->spelling || out->text.length == 0)
        return NULL;
    char *name = arena_copy_string(pdb->arena, pdb->spelling, strlen(pdb->spelling));
    pdb_check(pdb,
              name && map_put(&pdb->names, key, name, pdb->arena) ? 0 : UNSPOOL_ERROR_NO_MEMORY);
    return name;
}

const char *pdb_procedure_name(struct pdb *pdb, const struct pdb_procedure *procedure)
{
    struct speller out;
    uint64_t key = procedure->start * NAME_KINDS + NAME_OF_PROCEDURE;
    const char *known = name_start(&out, pdb, key);
    if (known)
        return known;
    text_add(&out.text, procedure->name);
    signature_add(&out, procedure->type);
    return name_keep(&out, key);
}

const char *pdb_inlinee_name(struct pdb *pdb, uint32_t id, bool wants_parameters)
{
    struct speller out;
    uint64_t key = (uint64_t)id * NAME_KINDS +
                   (wants_parameters ? NAME_OF_INLINEE_WITH_PARAMETERS : NAME_OF_INLINEE);
    const char *known = name_start(&out, pdb, key);
    if (known)
        return known;
    uint32_t type = inlinee_add(&out, id);
    if (wants_parameters)
        signature_add(&out, type);
    return name_keep(&out, key);
}
