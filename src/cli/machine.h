/* Names the machine of an ELF file that the library has refused. */
#ifndef UNSPOOL_CLI_MACHINE_H
#define UNSPOOL_CLI_MACHINE_H

/* Gives text such as "64-bit s390 (ELF machine 22)", which lasts until the next call. */
const char *cli_file_machine(const char *path);

/* As unspool_error_text, for an error in opening the file at `path`, but it says what is not
 * supported: the kind of file, or the machine by its name. The text lasts until the next call. */
const char *cli_file_error_text(const char *path, int error);

#endif
