/* What every other header needs: linkage, the version and error codes. */
#ifndef UNSPOOL_BASE_H
#define UNSPOOL_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define UNSPOOL_VERSION_MAJOR 1
#define UNSPOOL_VERSION_MINOR 1
#define UNSPOOL_VERSION_PATCH 0

#ifndef UNSPOOL_API
#define UNSPOOL_API __attribute__((visibility("default")))
#endif

#define UNSPOOL_INLINE_ static inline __attribute__((always_inline, no_instrument_function, unused))

#ifdef __cplusplus
#define UNSPOOL_BEGIN_DECLS extern "C" {
#define UNSPOOL_END_DECLS }
#else
#define UNSPOOL_BEGIN_DECLS
#define UNSPOOL_END_DECLS
#endif

UNSPOOL_BEGIN_DECLS

/* Why a call failed or a walk stopped. Later releases may add codes. */
typedef enum unspool_error {
    UNSPOOL_ERROR_NO_UNWIND_DATA = -1,       /* No table or fallback covers the frame. */
    UNSPOOL_ERROR_UNREADABLE = -2,           /* An address cannot be read or written. */
    UNSPOOL_ERROR_BAD_CFI = -3,              /* The unwind tables are damaged. */
    UNSPOOL_ERROR_NO_PROGRESS = -4,          /* The frames lead in a circle. */
    UNSPOOL_ERROR_END_OF_SNAPSHOT = -5,      /* The walk ran off a copied stack. */
    UNSPOOL_ERROR_UNKNOWN_REGISTER = -6,     /* A register has no known value in this frame. */
    UNSPOOL_ERROR_TRUNCATED = -7,            /* The caller's buffer is full. */
    UNSPOOL_ERROR_INVALID_ARGUMENT = -8,     /* The call breaks its contract. */
    UNSPOOL_ERROR_NO_MEMORY = -9,            /* The system gave no more memory. */
    UNSPOOL_ERROR_NOT_FOUND = -10,           /* No such file, module, name or entry. */
    UNSPOOL_ERROR_UNSUPPORTED = -11,         /* Valid, but not possible here. */
    UNSPOOL_ERROR_BAD_ELF = -12,             /* Not an ELF file, or a damaged one. */
    UNSPOOL_ERROR_BAD_DEBUG_INFO = -13,      /* The DWARF is damaged. */
    UNSPOOL_ERROR_BAD_DATA = -14,            /* Some other input is damaged. */
    UNSPOOL_ERROR_LIMIT = -15,               /* The input is past a documented limit. */
    UNSPOOL_ERROR_MISMATCH = -16,            /* The file is not the one that was loaded. */
    UNSPOOL_ERROR_PERMISSION = -17,          /* The system refused access. */
    UNSPOOL_ERROR_NO_PROCESS = -18,          /* The process or thread is gone. */
    UNSPOOL_ERROR_BUSY = -19,                /* Someone else holds it. */
    UNSPOOL_ERROR_EXISTS = -20,              /* It is already there. */
    UNSPOOL_ERROR_IO = -21,                  /* A system call failed for another reason. */
    UNSPOOL_ERROR_UNSUPPORTED_MACHINE = -22, /* The file is for a CPU that has no port. */
    UNSPOOL_ERROR_BYTE_ORDER = -23 /* The data is not in the byte order that it must be in. */
} unspool_error;

/* Describes an error code in a few lower-case words, such as "unreadable address".
 *
 * Returns a static string, never NULL.
 *
 * Async-signal-safe. */
UNSPOOL_API const char *unspool_error_text(int error);

/* Describes why a walk stopped: as unspool_error_text, but 0 is "outermost frame",
 * UNSPOOL_ERROR_TRUNCATED is "frame limit" and UNSPOOL_ERROR_BUSY is "thread did not stop".
 *
 * Returns a static string, never NULL.
 *
 * Async-signal-safe. */
UNSPOOL_API const char *unspool_stop_text(int stop);

/* Gives the version of the library in use, which may be newer than this header.
 *
 * Returns a static string such as "1.1.0".
 *
 * Async-signal-safe. */
UNSPOOL_API const char *unspool_version(void);

UNSPOOL_END_DECLS

#endif
