# Address spaces and their modules.
