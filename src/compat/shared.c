/* The list of spaces that several users share, such as the threads of one traced process. */
#include "compat/target.h"

#include "base/hash.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    BUCKETS = 251
};

/* Guards the buckets and every `references`. No other lock is taken under it. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static struct shared_space *buckets[BUCKETS];

void recursive_mutex_init(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

struct shared_space *shared_space_add(unspool_space *space, uint64_t key)
{
    struct shared_space *shared = malloc(sizeof(*shared));
    if (!shared) {
        unspool_space_close(space);
        return NULL;
    }
    *shared = (struct shared_space){
        .space = space, .key = key, .release = shared_space_release, .references = 1};
    recursive_mutex_init(&shared->lock);

    pthread_mutex_lock(&list_lock);
    shared->next = buckets[key % BUCKETS];
    buckets[key % BUCKETS] = shared;
    pthread_mutex_unlock(&list_lock);
    return shared;
}

struct shared_space *shared_space_find(uint64_t key)
{
    pthread_mutex_lock(&list_lock);
    struct shared_space *shared = buckets[key % BUCKETS];
    while (shared && shared->key != key)
        shared = shared->next;
    if (shared)
        shared->references++;
    pthread_mutex_unlock(&list_lock);
    return shared;
}

static void unlist(struct shared_space *shared)
{
    struct shared_space **link = &buckets[shared->key % BUCKETS];
    while (*link != shared)
        link = &(*link)->next;
    *link = shared->next;
}

void shared_space_release(struct shared_space *shared)
{
    if (!shared)
        return;

    pthread_mutex_lock(&list_lock);
    bool was_last = --shared->references == 0;
    if (was_last)
        unlist(shared);
    pthread_mutex_unlock(&list_lock);
    if (!was_last)
        return;

    unspool_space_close(shared->space);
    pthread_mutex_destroy(&shared->lock);
    free(shared);
}

uint64_t shared_space_file_key(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;

    const uint64_t parts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                              (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
    uint64_t key = 0;
    for (size_t i = 0; i < sizeof(parts) / sizeof(parts[0]); i++)
        key = hash_word(key, parts[i]);
    return key | 1;
}
