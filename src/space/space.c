/* What every address space does alike. */
#include "space/space.h"

enum {
    WARNING_SIZE = 320,
    SUBJECT_LIMIT = 200
};

int space_read_memory(const struct source *source, uint64_t address, void *buffer, size_t size)
{
    unspool_space *space = CONTAINER_OF(source, unspool_space, memory);
    return space->backend->read(space, address, buffer, size);
}

void space_warn(const unspool_space *space, const char *subject, const char *problem)
{
    if (!space->warning_handler)
        return;
    char buffer[WARNING_SIZE];
    struct text message = text_over(buffer, sizeof buffer);
    /* The end of a long path says the most. */
    size_t length = strlen(subject);
    if (length > SUBJECT_LIMIT) {
        text_add(&message, "...");
        subject += length - SUBJECT_LIMIT;
    }
    text_add(&message, subject);
    text_add(&message, ": ");
    text_add(&message, problem);
    space->warning_handler(space->warning_data, buffer);
}
