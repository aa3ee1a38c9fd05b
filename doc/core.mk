# Manual pages and examples on the core unwinder.
