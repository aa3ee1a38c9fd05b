/* A regular file as a source. Async-signal-safe. */
#ifndef UNSPOOL_OS_FILE_H
#define UNSPOOL_OS_FILE_H

#include "base/source.h"
#include "base/text.h"

/* A longer read gives its mapped pages back, so that they do not count twice in our memory. */
enum {
    FILE_LONGEST_KEPT_READ = 64 << 10
};

/* Changes when a file is replaced or rewritten. */
struct file_stamp {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified; /* Nanoseconds. */
};

/* An open file holds a mapping, not a descriptor, which the program could close or run out of. The
 * kernel copies from the mapping, so truncation gives an error and no fault. Only a file too large
 * to map keeps its descriptor. Once a file has been cut short, as `cp` does before it writes, every
 * read fails, so that two builds are never mixed. A zeroed struct is closed. */
struct file {
    struct source source;
    struct file_stamp stamp;
    void *mapping;
    void *canary;    /* A page of the file that we have changed. A truncation undoes that. */
    uint64_t member; /* Where `source` starts in the mapping or the descriptor's file. */
    int descriptor;  /* Meaningful if open with no mapping. */
};

/* A file inside an archive, such as a library in an APK, has the path "ARCHIVE!0xOFFSET". It stands
 * for the archive's bytes from that offset on, unless a real file has that name. */
enum {
    FILE_MEMBER_SUFFIX_SIZE = sizeof "!0x" + 2 * sizeof(uint64_t)
};

/* Adds that suffix to an archive's path, unless `member` is 0. */
void text_add_file_member(struct text *path, uint64_t member);

/* Returns 0 or a negative unspool_error. Anything but a regular file is refused without waiting,
 * with UNSPOOL_ERROR_UNSUPPORTED. */
int file_open(struct file *file, const char *path);
void file_close(struct file *file);

/* Sums all of a file's bytes, to know it again where it has no build ID. The sum is never 0, is the
 * same on every host, and is stored in logs. Returns 0 or a negative unspool_error. */
int file_checksum(const struct file *file, uint64_t *checksum);
bool file_has_checksum(const char *path, uint64_t expected);

/* Sums an ELF file's segment of code, which stripping leaves as it was. Returns 0 on failure. */
uint64_t file_checksum_code(const struct file *file, uint64_t offset, uint64_t size);

/* These two return 0 or a negative unspool_error. */
int file_stamp_path(const char *path, struct file_stamp *stamp);
int file_stamp_descriptor(int descriptor, struct file_stamp *stamp);
bool file_stamp_equal(const struct file_stamp *a, const struct file_stamp *b);

/* Adds the current folder and a slash, unless `path` is absolute, for a file that is to be opened
 * after the program may have changed folder. Returns 0 or a negative unspool_error. */
int text_add_folder_of(struct text *text, const char *path);

bool file_is_terminal(int descriptor);

#endif
