/* How the cost of a warm backtrace grows with threads, depth and loaded modules.
 *
 * Usage: scale threads COUNT         Prints wall-clock nanoseconds per walk, over all threads.
 *        scale depth FRAMES          Prints nanoseconds per frame.
 *        scale modules COUNT FOLDER  Loads FOLDER/N.so for each N, and walks through ten of them.
 *                                    Prints nanoseconds per frame. */
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "walker.h"

enum {
    DEPTH = 32,
    THREAD_LIMIT = 64,
    FRAMES_PER_RUN = 20000000,
    HOPS = 10,
    MARGIN = 16
};

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "scale: %s\n", what);
        exit(1);
    }
}

/* Walks a stack of at least `depth` frames over and over. Returns nanoseconds per frame. */
static double walk_repeatedly(int depth)
{
    int capacity = depth + MARGIN, walks = FRAMES_PER_RUN / depth, frames = 0;
    void **pcs = malloc((size_t)capacity * sizeof *pcs);
    require(pcs && walker_backtrace(pcs, capacity) > depth, "a walk was cut short");
    int64_t start = nanoseconds();
    for (int i = 0; i < walks; i++)
        frames = walker_backtrace(pcs, capacity);
    double cost = (double)(nanoseconds() - start) / walks / frames;
    free(pcs);
    return cost;
}

struct job {
    int depth;
    double cost;
    pthread_t thread;
};

__attribute__((noinline)) static int descend(struct job *job, int left)
{
    if (left == 0)
        job->cost = walk_repeatedly(job->depth);
    return left == 0 ? 0 : not_a_tail_call(descend(job, left - 1));
}

static void *job_main(void *job)
{
    descend(job, ((struct job *)job)->depth);
    return NULL;
}

static double run_jobs(int count, int depth)
{
    struct job jobs[THREAD_LIMIT] = {0};
    pthread_attr_t attributes;
    require(count <= THREAD_LIMIT, "too many threads");
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, ((size_t)depth + 65536) * 64);
    for (int i = 0; i < count; i++) {
        jobs[i].depth = depth;
        require(!pthread_create(&jobs[i].thread, &attributes, job_main, &jobs[i]), "no thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(jobs[i].thread, NULL);
    return jobs[0].cost;
}

/* hop.c has the other half: each module's hop() calls the next function in the route. */
static double end_of_route(void *const *route)
{
    (void)route;
    return walk_repeatedly(HOPS);
}

static double through_modules(int count, const char *folder)
{
    void *route[HOPS + 1] = {[HOPS] = (void *)end_of_route};
    require(count >= HOPS, "too few modules");
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%d.so", folder, i);
        void *module = dlopen(path, RTLD_NOW);
        require(module != NULL, path);
        route[i * HOPS / count] = dlsym(module, "hop");
    }
    return ((double (*)(void *const *))route[0])(route + 1);
}

int main(int argc, char **argv)
{
    int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    require(count > 0, "usage: scale threads|depth|modules COUNT [FOLDER]");
    double cost;
    if (strcmp(argv[1], "threads") == 0) {
        int64_t start = nanoseconds();
        run_jobs(count, DEPTH);
        cost = (double)(nanoseconds() - start) / count / FRAMES_PER_RUN * DEPTH;
    } else if (strcmp(argv[1], "depth") == 0) {
        cost = run_jobs(1, count);
    } else {
        cost = through_modules(count, argv[3]);
    }
    printf("%.3f\n", cost);
    return 0;
}
