/* Reads arbitrary bytes as perf.data. The log that comes of them must be whole. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/record/perf/file.h"
#include "unspool/log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_log(int descriptor)
{
    const size_t size = (size_t)lseek(descriptor, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    unspool_log *log;
    unspool_event event;
    unspool_log_status status;
    if (bytes == MAP_FAILED || unspool_log_open_memory(bytes, size, &log) != 0)
        abort();
    while (unspool_log_next(log, &event) > 0)
        continue;
    unspool_log_get_status(log, &status);
    if (!status.ended || status.skipped > 0)
        abort();
    unspool_log_close(log);
    munmap(bytes, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < PERF_FILE_HEAD_SIZE || perf_file_kind(data) == PERF_FILE_NONE)
        return 0;
    FILE *file = fmemopen((void *)data, size, "r");
    int log = memfd_create("log", MFD_CLOEXEC);
    const char *problem = NULL;
    if (!file || log < 0 || fseek(file, PERF_FILE_HEAD_SIZE, SEEK_SET) != 0 ||
        (perf_file_convert(file, data, log, NULL, &problem) != 0) != (problem != NULL))
        abort();
    check_log(log);
    close(log);
    fclose(file);
    return 0;
}
