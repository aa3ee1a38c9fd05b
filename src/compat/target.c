/* What the accessors for traced threads and for core files have in common. */
#include "compat/target.h"

#include "compat/translate.h"
#include "unspool/remote.h"

void target_adopt(struct target *target, struct shared_space *shared)
{
    target->shared = shared;
    target->ticket = (struct ticket){.magic = TICKET_MAGIC,
                                     .kind = TICKET_TARGET,
                                     .find = shared_space_find,
                                     .key = shared->key};
}

int target_lock(struct target *target)
{
    int result = target->shared ? 0 : target->open(target);
    if (result == 0)
        pthread_mutex_lock(&target->shared->lock);
    return result;
}

void target_unlock(struct target *target)
{
    pthread_mutex_unlock(&target->shared->lock);
}

int target_start(struct target *target, unspool_cursor *cursor)
{
    int result = target_lock(target);
    if (result < 0)
        return result;
    result = target->start(target, cursor);
    target_unlock(target);
    return result;
}

/* An accessor cannot know whether the process has run since the last call. Returns NULL, with no
 * lock held, if the target cannot be opened. */
static unspool_space *lock_and_refresh(struct target *target)
{
    if (target_lock(target) < 0)
        return NULL;
    unspool_space_refresh(target->shared->space);
    return target->shared->space;
}

int target_find_proc_info(struct target *target, unw_word_t address, unw_proc_info_t *info)
{
    unspool_space *space = lock_and_refresh(target);
    if (!space)
        return -UNW_ENOINFO;
    int result = translate_procedure(space, address, info);
    target_unlock(target);

    /* Whether or not it was asked for: some programs keep the answer for when it is. */
    if (result == 0)
        ticket_attach(&target->ticket, info);
    return result;
}

int target_access_fpreg(struct target *target, unw_regnum_t number, unw_fpreg_t *value, int write)
{
    if (write)
        return -UNW_EREADONLYREG;
    if (target_lock(target) < 0)
        return -UNW_EBADREG;

    unspool_cursor cursor;
    int result = translate_error(target->start(target, &cursor));
    if (result == 0)
        result = translate_float(&cursor, number, value);
    target_unlock(target);
    return result;
}

int target_get_proc_name(struct target *target, unw_word_t address, char *name, size_t size,
                         unw_word_t *offset)
{
    unspool_space *space = lock_and_refresh(target);
    if (!space)
        return -UNW_ENOINFO;
    int result = translate_name(space, address, name, size, offset);
    target_unlock(target);
    return result;
}

int target_get_elf_filename(struct target *target, unw_word_t address, char *path, size_t size,
                            unw_word_t *offset)
{
    unspool_space *space = lock_and_refresh(target);
    if (!space)
        return -UNW_ENOINFO;
    int result = translate_path(space, address, path, size, offset);
    target_unlock(target);
    return result;
}
