/* Opens a report's input, and converts it if it is perf.data. A pipe can be read only once, so it
 * is copied to a temporary file, unless perf is writing it: that stream can be far larger than the
 * log that is made from it. */
#include "cli/report/input.h"

#include "cli/cli.h"
#include "cli/report/profile.h"
#include "cli/report/progress.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static int cannot_write_temporary(const char *cause)
{
    return cli_error("cannot write a temporary file in %s: %s; set TMPDIR to another folder",
                     temporary_folder(), cause);
}

/* Creates a temporary file that has no name, and points the input at it. Returns 0, or an exit code
 * after a message. */
static int create_temporary(struct report_input *input)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/unspool-XXXXXX", temporary_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return cannot_write_temporary(strerror(errno));
    unlink(path);
    input->temporary = must_have(fdopen(descriptor, "w+"));
    snprintf(input->temporary_path, sizeof input->temporary_path, "/proc/self/fd/%d", descriptor);
    input->path = input->temporary_path;
    return 0;
}

static int copy_pipe(struct report_input *input, FILE *pipe, const uint8_t *head, size_t size)
{
    int code = create_temporary(input);
    if (code)
        return code;
    uint8_t buffer[BUFSIZ];
    fwrite(head, 1, size, input->temporary);
    while (!ferror(input->temporary) && (size = fread(buffer, 1, sizeof buffer, pipe)) > 0)
        fwrite(buffer, 1, size, input->temporary);
    if (fflush(input->temporary) != 0 || ferror(input->temporary))
        return cannot_write_temporary(strerror(errno));
    return 0;
}

static void show_unwinding(uint64_t done, uint64_t total)
{
    progress_show("walking", done, total);
}

static int convert_perf_file(struct report_input *input, const char *path, FILE *file,
                             const uint8_t *head)
{
    FILE *copy = input->temporary;
    int code = create_temporary(input);
    if (code)
        return code;
    const char *problem = NULL;
    int error = perf_file_convert(copy ? copy : file, head, fileno(input->temporary),
                                  show_unwinding, &problem);
    progress_clear();
    if (copy)
        fclose(copy);
    if (problem)
        return cli_error("cannot read %s: %s", path, problem);
    return error ? cannot_write_temporary(unspool_error_text(error)) : 0;
}

bool report_head_is_recording(const uint8_t head[PERF_FILE_HEAD_SIZE])
{
    return perf_file_kind(head) != PERF_FILE_NONE || memcmp(head, "hdrb", strlen("hdrb")) == 0;
}

static int prepare(struct report_input *input, const char *path, FILE *file)
{
    struct stat status = {0};
    uint8_t head[PERF_FILE_HEAD_SIZE] = {0};
    if (fstat(fileno(file), &status) == 0 && S_ISDIR(status.st_mode))
        return cli_error("%s is a folder, not an event log or perf.data", path);
    const size_t size = fread(head, 1, sizeof head, file);
    const enum perf_file_kind kind = perf_file_kind(head);
    int code = 0;
    /* What is plainly no log is not copied, since it may be endless. */
    if (!S_ISREG(status.st_mode) && kind != PERF_FILE_STREAM)
        code = report_head_is_recording(head) ? copy_pipe(input, file, head, size)
                                              : create_temporary(input);
    if (!code && kind != PERF_FILE_NONE)
        code = convert_perf_file(input, path, file, head);
    if (!code && stat(input->path, &status) == 0)
        input->size = (uint64_t)status.st_size;
    return code;
}

int report_input_open(struct report_input *input, const char *path)
{
    *input = (struct report_input){.path = path};
    /* Standard input may be a socket, which cannot be opened again. */
    const bool is_standard = strcmp(path, "/dev/stdin") == 0;
    FILE *file = is_standard ? stdin : fopen(path, "re");
    if (!file)
        return cli_error("cannot read %s: %s", path, strerror(errno));
    int code = prepare(input, path, file);
    if (!is_standard)
        fclose(file);
    return code;
}

void report_input_close(struct report_input *input)
{
    if (input->temporary)
        fclose(input->temporary);
}
