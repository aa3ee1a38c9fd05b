/* What ELF, PE, PDB and Mach-O files have in common. Async-signal-safe. */
#ifndef UNSPOOL_DEBUGFILE_FORMATS_H
#define UNSPOOL_DEBUGFILE_FORMATS_H

#include "base/object_section.h"
#include "debugfile/image.h"

/* What a file can tell of its module. Of two files, the one with the greater sum knows more. */
enum {
    IMAGE_HAS_CODE = 1 << 0,
    IMAGE_HAS_FRAMES = 1 << 1, /* Or the strings of a dwz supplement. */
    IMAGE_HAS_SYMBOLS = 1 << 2,
    IMAGE_HAS_LINES = 1 << 3,
};

/* Opens a file of any format. Of a fat file it takes the slice with the build ID `id`, if there is
 * one; or else the one that a suffix such as ":arm64" names; or else this machine's; or else the
 * first. Returns 0, UNSPOOL_ERROR_BAD_ELF if the format is unknown, or another negative
 * unspool_error. */
int image_open_any(const char *path, const struct build_id *id, struct image **image);

/* Describes an image from image_open_file by the slice numbered `position`. A file that is not fat
 * is slice 0. Returns UNSPOOL_ERROR_NOT_FOUND if there is no such slice, or as image_open_any. */
int image_read_slice(struct image *image, uint32_t position);

/* Returns the sum of the IMAGE_HAS_* flags that apply. */
unsigned image_knowledge(const struct image *image);

/* Describes a section. Returns false after the last. */
bool image_section_at(const struct image *image, uint32_t position, struct object_section *section);

/* Gives the addresses that the file asks to be loaded at. A PDB's run from 0 without end. */
void image_extent(const struct image *image, uint64_t *start, uint64_t *end);

#endif
