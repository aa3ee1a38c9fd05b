/* Stands in for libgcc's flag, whose object has a constructor with no BTI landing pad. */
__attribute__((visibility("hidden"))) _Bool __aarch64_have_lse_atomics;
