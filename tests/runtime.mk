PROGRAM_TESTS += tests/unit/cfi_builder
