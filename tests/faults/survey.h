/* A walk for hard times: from a handler on an alternate stack, through a plug-in, with names. */
#ifndef UNSPOOL_TESTS_SURVEY_H
#define UNSPOOL_TESTS_SURVEY_H

#include <stdbool.h>

/* Loads the plug-in with this number. It calls nothing
 * of unspool's, so the first survey is still the process's first walk. */
void survey_prepare(int number);

/* How much of the truth a survey found. */
struct survey {
    bool has_frames; /* Both ways to walk reached the function that called survey_run. */
    bool has_names;  /* All of our own frames were named. */
};

/* Fails the test if it meets a wrong frame or name, a short walk that claims to be whole, or a
 * changed errno. It makes no system call of its own but kill and rt_sigreturn. */
struct survey survey_run(void);

#endif
