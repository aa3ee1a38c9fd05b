/* Turns what each style of frame states into a module and an address in its file. */
#include "cli/fix/locate.h"

#include <string.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

enum {
    MAX_PATH_STARTS = 32 /* How many words before one of glibc's frames may be part of its path. */
};

/* Copies a span as a string, and undoes the \xNN that our own frames have for control characters.
 * Returns false if no file or function could be so named. */
static bool copy_span(const char *text, struct span span, char string[PATH_MAX])
{
    if (span.end - span.start >= PATH_MAX)
        return false;
    for (const char *at = text + span.start, *end = text + span.end; at < end;) {
        bool escaped = end - at >= 4 && at[0] == '\\' && at[1] == 'x' &&
                       hex_digit_value(at[2]) >= 0 && hex_digit_value(at[3]) >= 0;
        int byte = escaped ? 16 * hex_digit_value(at[2]) + hex_digit_value(at[3]) : 0;
        /* systemd's folders have printable characters spelled this way in their real names. */
        escaped = escaped && (byte < ' ' || byte >= 0x7f);
        *string = (char)(escaped ? byte : *at);
        at += escaped ? 4 : 1;
        if (*string++ == '\0')
            return false;
    }
    *string = '\0';
    return true;
}

static bool is_file(const char *text, struct span span)
{
    char path[PATH_MAX];
    struct stat status;
    return copy_span(text, span, path) && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* Decides where a path starts, which glibc does not mark: at the earliest word that makes it a
 * file; or else at the last word that starts as a path does; or else at the last word. Returns
 * whether it is a file. */
static bool narrow_path(const char *text, struct span *path)
{
    size_t file = SIZE_MAX;
    size_t rooted = SIZE_MAX;
    size_t word = SIZE_MAX;
    for (size_t at = path->end, starts = 0; at-- > 0 && starts < MAX_PATH_STARTS;) {
        const char *start = text + at;
        if (at > 0 && (unsigned char)start[-1] > ' ' && !strchr("\"'`:=|,;<>[](){}", start[-1]))
            continue;
        starts++;
        if (is_file(text, (struct span){at, path->end}))
            file = at;
        if (rooted == SIZE_MAX && (start[0] == '/' || (start[0] == '.' && strchr("./", start[1]))))
            rooted = at;
        if (word == SIZE_MAX)
            word = at;
    }
    path->start = file != SIZE_MAX ? file : rooted != SIZE_MAX ? rooted : word;
    return file != SIZE_MAX;
}

/* A return address follows its call, and may be on the next line or in the next function. */
static void step_back_into_call(struct fix_modules *modules, struct fix_module *module,
                                struct frame_history *history, bool was_interrupted,
                                uint64_t *address)
{
    history->follows_trampoline = fix_module_is_trampoline(modules, module, *address);
    if (!was_interrupted && !history->follows_trampoline)
        --*address;
}

static struct fix_module *locate_glibc(struct fix_modules *modules, struct frame_history *history,
                                       const char *text, struct raw_frame *frame,
                                       char path[PATH_MAX])
{
    bool was_interrupted = history->follows_trampoline;
    bool elsewhere = modules->local.count + modules->breakpad.count > 0;
    bool exists = narrow_path(text, &frame->path);
    char function[PATH_MAX];
    frame->whole.start = frame->path.start;
    frame->number = history->next_number++;
    history->follows_trampoline = false;
    if (!copy_span(text, frame->path, path) || !copy_span(text, frame->function, function) ||
        (frame->style == RAW_BARE && !exists && !(elsewhere && strchr(path, '/'))))
        return NULL;

    /* Where the trampoline is in the vDSO, which has no file, it has a name. */
    history->follows_trampoline = strstr(function, "sigreturn") != NULL;
    if (history->follows_trampoline)
        return NULL;
    struct fix_module *module = fix_module_get(modules, path);
    if (function[0] && !fix_module_locate(modules, module, function, &frame->offset))
        return NULL;
    step_back_into_call(modules, module, history, was_interrupted, &frame->offset);
    return module;
}

/* systemd gives the pc's distance from where the module is loaded. */
static struct fix_module *locate_systemd(struct fix_modules *modules, struct frame_history *history,
                                         const char *text, struct raw_frame *frame,
                                         const char *path)
{
    bool was_interrupted = frame->number == 0 || history->follows_trampoline;
    history->follows_trampoline =
        memmem(text + frame->whole.start, frame->path.start - frame->whole.start, "sigreturn",
               strlen("sigreturn")) != NULL;
    if (history->follows_trampoline || strncmp(path, "linux-vdso", strlen("linux-vdso")) == 0)
        return NULL;
    struct fix_module *module = fix_module_get(modules, path);
    frame->offset += fix_module_start(modules, module);
    step_back_into_call(modules, module, history, was_interrupted, &frame->offset);
    return module;
}

struct fix_module *raw_frame_locate(struct fix_modules *modules, struct frame_history *history,
                                    const char *text, struct raw_frame *frame, char path[PATH_MAX])
{
    if (frame->style == RAW_GLIBC || frame->style == RAW_BARE)
        return locate_glibc(modules, history, text, frame, path);
    if (!copy_span(text, frame->path, path))
        return NULL;
    if (frame->style == RAW_SYSTEMD)
        return locate_systemd(modules, history, text, frame, path);

    *history = (struct frame_history){0};
    /* systemd's frames have a module's name without its folder. */
    bool is_systemd = frame->style == RAW_SYSTEMD_MODULE;
    struct fix_module *module = fix_module_get(modules, is_systemd ? path_last_name(path) : path);
    fix_module_expect_checksum(module, text + frame->checksum.start,
                               frame->checksum.end - frame->checksum.start);
    fix_module_identify(module, text + frame->build_id.start,
                        frame->build_id.end - frame->build_id.start);
    if (is_systemd && strchr(path, '/'))
        fix_module_set_path(module, path);
    if (frame->style == RAW_KERNEL)
        return fix_module_find_fault(modules, module, &frame->mapping, &frame->offset) ? module
                                                                                       : NULL;
    return frame->style == RAW_MODULE || is_systemd ? NULL : module;
}
