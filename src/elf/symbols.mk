# ELF symbol tables.
