/* Reads the identity of an ELF file for an error message. */
#include "cli/machine.h"

#include "elf/elf.h"
#include "os/file.h"
#include "unspool/arch.h"

#include <stdio.h>
#include <sys/stat.h>

enum {
    MACHINE_TEXT_SIZE = 64,
    MACHINE_LOONGARCH = 258 /* Older C libraries lack the name. */
};

/* Those that run Linux today. */
static const char *name_machine(unsigned machine)
{
    static const struct {
        unsigned number;
        const char *name;
    } machines[] = {
        {EM_68K, "m68k"},
        {EM_ALPHA, "Alpha"},
        {EM_IA_64, "IA-64"},
        {EM_MIPS, "MIPS"},
        {EM_PARISC, "PA-RISC"},
        {EM_PPC, "PowerPC"},
        {EM_PPC64, "PowerPC64"},
        {EM_RISCV, "RISC-V"},
        {EM_S390, "s390"},
        {EM_SH, "SuperH"},
        {EM_SPARC, "SPARC"},
        {EM_SPARCV9, "SPARC V9"},
        {MACHINE_LOONGARCH, "LoongArch"},
    };
    for (size_t i = 0; i < COUNT_OF(machines); i++)
        if (machines[i].number == machine)
            return machines[i].name;
    const char *name = unspool_arch_name((unspool_arch)machine);
    return name ? name : "unknown";
}

const char *cli_file_machine(const char *path)
{
    static char text[MACHINE_TEXT_SIZE];
    /* A core may have come through a pipe, or compressed. */
    struct file file;
    if (file_open(&file, path) != 0)
        return "unknown";
    uint8_t header[sizeof(Elf32_Ehdr)] = {0};
    source_read(&file.source, 0, header, sizeof header);
    file_close(&file);
    struct reader in = reader_over(header, sizeof header, ORDER_HOST);
    struct elf elf;
    if (elf_read_identity(&in, &elf) == UNSPOOL_ERROR_BAD_ELF)
        return "unknown";
    snprintf(text, sizeof text, "%d-bit %s%s (ELF machine %u)", 8 * elf.word_size,
             elf.order == ORDER_BIG ? "big-endian " : "", name_machine(elf.machine), elf.machine);
    return text;
}

const char *cli_file_error_text(const char *path, int error)
{
    static char text[2 * MACHINE_TEXT_SIZE];
    struct stat status;
    if (error == UNSPOOL_ERROR_UNSUPPORTED && stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return "not a regular file";
    if (error != UNSPOOL_ERROR_UNSUPPORTED_MACHINE)
        return unspool_error_text(error);
    snprintf(text, sizeof text, "%s: %s", unspool_error_text(error), cli_file_machine(path));
    return text;
}
