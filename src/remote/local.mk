# Live processes, core files and stack snapshots.
