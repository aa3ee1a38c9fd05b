# Tests of the core unwinder.
