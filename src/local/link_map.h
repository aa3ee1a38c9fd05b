/* Members of the loader's record of an object that link.h does not declare. */
#ifndef UNSPOOL_LOCAL_LINK_MAP_H
#define UNSPOOL_LOCAL_LINK_MAP_H

#include <stddef.h>

/* Each returns an offset in struct link_map, or 0 if it cannot tell. */

/* Of the pointer to the object's program headers. */
size_t link_map_segments_offset(void);

/* Of a uint64_t that differs between any two loads in a process. */
size_t link_map_serial_offset(void);

#endif
