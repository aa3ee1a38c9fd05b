# ELF headers and notes.
