/* The plug-ins built from plugin.c, and how a test loads one. */
#ifndef UNSPOOL_TESTS_PLUGIN_H
#define UNSPOOL_TESTS_PLUGIN_H

#include <dlfcn.h>
#include <stdio.h>

#include "support/live.h"

/* Plug-ins 1 and 2 have build IDs; 3 and 4 have none. */
enum {
    PLUGIN_COUNT = 4
};

/* Receives the return address of the plug-in's function. */
typedef void plugin_callback(uintptr_t beyond_plugin);
typedef void plugin_entry(plugin_callback *callback);

struct plugin {
    void *handle;
    plugin_entry *enter;
    char name[24]; /* Of that function. */
};

static inline void plugin_bind(struct plugin *plugin, void *handle, int number)
{
    if (!handle)
        FAIL("%s", dlerror());
    plugin->handle = handle;
    snprintf(plugin->name, sizeof plugin->name, "enter_%d", number);
    plugin->enter = (plugin_entry *)dlsym(handle, plugin->name);
    CHECK(plugin->enter != NULL);
}

static inline void plugin_open(struct plugin *plugin, int number)
{
    plugin_bind(plugin, dlopen(live_plugin_path(number), RTLD_NOW), number);
}

#endif
