/* A library in two versions that load at the same address, with the same code at the same offsets,
 * but with frames of different sizes. Define NAME and FRAME. */
#ifndef NAME
#define NAME plugin_inner
#define FRAME 256
#endif

void NAME(void (*callback)(void));
void plugin_call(void (*callback)(void));

__attribute__((noinline)) void NAME(void (*callback)(void))
{
    volatile char frame[FRAME];
    for (int i = 0; i < FRAME; i++)
        frame[i] = 0;
    callback();
    frame[1] = frame[0];
}

void plugin_call(void (*callback)(void))
{
    NAME(callback);
    __asm__ volatile("");
}
