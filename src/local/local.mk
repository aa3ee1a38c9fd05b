# The address space of this process.
