/* The words for each error code, and the version. */
#include "unspool/base.h"

#define STRINGIFY(number) #number
#define VERSION_TEXT(major, minor, patch) STRINGIFY(major) "." STRINGIFY(minor) "." STRINGIFY(patch)

/* Arrays, not pointers, so that the loader has nothing to relocate. */
static const char error_texts[][32] = {
    [0] = "success",
    [-UNSPOOL_ERROR_NO_UNWIND_DATA] = "no unwind data",
    [-UNSPOOL_ERROR_UNREADABLE] = "unreadable address",
    [-UNSPOOL_ERROR_BAD_CFI] = "bad CFI",
    [-UNSPOOL_ERROR_NO_PROGRESS] = "no progress",
    [-UNSPOOL_ERROR_END_OF_SNAPSHOT] = "end of the stack copy",
    [-UNSPOOL_ERROR_UNKNOWN_REGISTER] = "unknown register value",
    [-UNSPOOL_ERROR_TRUNCATED] = "buffer full",
    [-UNSPOOL_ERROR_INVALID_ARGUMENT] = "invalid argument",
    [-UNSPOOL_ERROR_NO_MEMORY] = "out of memory",
    [-UNSPOOL_ERROR_NOT_FOUND] = "not found",
    [-UNSPOOL_ERROR_UNSUPPORTED] = "not supported",
    [-UNSPOOL_ERROR_BAD_ELF] = "not a valid ELF file",
    [-UNSPOOL_ERROR_BAD_DEBUG_INFO] = "damaged debug information",
    [-UNSPOOL_ERROR_BAD_DATA] = "damaged data",
    [-UNSPOOL_ERROR_LIMIT] = "past a limit",
    [-UNSPOOL_ERROR_MISMATCH] = "not the file that was loaded",
    [-UNSPOOL_ERROR_PERMISSION] = "permission denied",
    [-UNSPOOL_ERROR_NO_PROCESS] = "no such process",
    [-UNSPOOL_ERROR_BUSY] = "in use",
    [-UNSPOOL_ERROR_EXISTS] = "already exists",
    [-UNSPOOL_ERROR_IO] = "input or output failed",
    [-UNSPOOL_ERROR_UNSUPPORTED_MACHINE] = "unsupported machine",
    [-UNSPOOL_ERROR_BYTE_ORDER] = "wrong byte order",
};

const char *unspool_error_text(int error)
{
    const int count = (int)(sizeof error_texts / sizeof error_texts[0]);
    return error <= 0 && error > -count ? error_texts[-error] : "unknown error";
}

const char *unspool_stop_text(int stop)
{
    switch (stop) {
    case 0:
        return "outermost frame";
    case UNSPOOL_ERROR_TRUNCATED:
        return "frame limit";
    case UNSPOOL_ERROR_BUSY:
        return "thread did not stop";
    default:
        return unspool_error_text(stop);
    }
}

const char *unspool_version(void)
{
    return VERSION_TEXT(UNSPOOL_VERSION_MAJOR, UNSPOOL_VERSION_MINOR, UNSPOOL_VERSION_PATCH);
}
