/* What the accessors for traced threads and for core files have in common. */
#include "compat/target.h"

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

unspool_space *target_lock_and_refresh(struct target *target)
{
    if (target_lock(target) < 0)
        return NULL;
    unspool_space_refresh(target->shared->space);
    return target->shared->space;
}
