/* Serves the reads that a walk's window does not cover, and widens that window. */
#include "local/stack/trust.h"

#include "local/stack/copy.h"
#include "os/safe_read.h"

enum {
    LARGEST_FRAME = 1 << 20, /* A slot that is further above the window is on another stack. */
    /* A guess that leaves the running stack is seldom right, so less is copied for it. */
    GUESSED_COPY_SIZE = 2 * SMALLEST_PAGE_SIZE,
};

struct window stack_find_running(uintptr_t sp)
{
    uintptr_t page = stack_page_below(sp);
    const struct stack_record *record = stack_record_find(page);
    struct window window;
    if (!record && stack_deepen(sp, &window))
        return window;
    return stack_record_window(record ? record : stack_record_obtain(page), page);
}

struct window stack_find_recorded(uintptr_t sp)
{
    uintptr_t page = stack_page_below(sp);
    const struct stack_record *record = stack_record_find(page);
    return record ? stack_record_window(record, page) : window_in_place(page, SMALLEST_PAGE_SIZE);
}

static uint64_t window_end(const struct window *window)
{
    return window->base + window->length;
}

/* A live walk may move to the thread's own stack, as from a handler on an alternate one, and may
 * look back at the stack where it began. Any other stack may have been freed since it last ran. */
static bool find_vouched(const struct memory *memory, uintptr_t address, struct window *window)
{
    if (stack_find_known(address, window))
        return true;
    const struct stack_record *record =
        memory->first_page ? stack_record_find(memory->first_page) : NULL;
    if (record)
        *window = stack_record_window(record, memory->first_page);
    if (record && window_holds(window, address, 1))
        return true;
    /* With the walk's first page, so that the next one starts with all of the stack. */
    if (!record && memory->first_page && stack_is_own(address))
        stack_deepen(memory->first_page + SMALLEST_PAGE_SIZE - 1, window);
    return stack_deepen(address, window);
}

/* No other thread unmaps this thread's own stack, so there a probe is as good as a copy. */
static int read_own_stack(struct window *window, uintptr_t address, void *bytes, size_t size)
{
    uintptr_t page = (uintptr_t)align_down(address, SMALLEST_PAGE_SIZE);
    uintptr_t end = (uintptr_t)align_up(address + size, SMALLEST_PAGE_SIZE);
    if (safe_read_extent(address, size) < size)
        return UNSPOOL_ERROR_UNREADABLE;
    memcpy(bytes, pointer_to(address), size);
    if (window->length != 0 && window->base <= page && page <= window_end(window))
        *window = window_in_place((uintptr_t)window->base, end - (uintptr_t)window->base);
    else if (window->length != 0 && end == window->base)
        *window = window_in_place(page, (size_t)(window_end(window) - page));
    else if (page > window->base || !stack_is_own((uintptr_t)window->base))
        *window = window_in_place(page, end - page);
    return 0;
}

struct window stack_window_for_guess(uintptr_t address)
{
    struct window window;
    if (stack_find_declared(address, &window))
        return window;
    return window_in_place((uintptr_t)align_down(address, SMALLEST_PAGE_SIZE), SMALLEST_PAGE_SIZE);
}

bool stack_check_up_to(uintptr_t *end, uintptr_t slot)
{
    if (*end % SMALLEST_PAGE_SIZE != 0 || slot - *end >= SMALLEST_PAGE_SIZE ||
        !stack_is_own(*end) || safe_probe(*end) < 0)
        return false;
    *end += SMALLEST_PAGE_SIZE;
    return true;
}

static bool is_next_frame(const struct window *window, uint64_t address, size_t size)
{
    return window->length != 0 && address + size - 1 - window_end(window) < LARGEST_FRAME;
}

int stack_read(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    if (!range_fits(address, size, UINTPTR_MAX))
        return UNSPOOL_ERROR_UNREADABLE;
    uintptr_t at = (uintptr_t)address;
    struct window found;
    if ((memory->is_live ? find_vouched(memory, at, &found) : stack_find_declared(at, &found)) &&
        window_holds(&found, at, size)) {
        memory->window = found;
        memcpy(bytes, pointer_to(at), size);
        return 0;
    }
    /* A fiber's first frame may name a slot past the top, in a neighbour that another thread is
     * unmapping. So the page is vouched for only once this word has turned out to be a frame's. */
    if (memory->is_live && is_next_frame(&memory->window, at, size))
        return safe_read_by_pipe(at, bytes, size);
    if (stack_is_own(at) && stack_is_own(at + size - 1))
        return read_own_stack(&memory->window, at, bytes, size);
    if (memory->is_live)
        memory_distrust(memory, 0);
    if (memory->keeps_no_copy)
        return safe_read(at, bytes, size);
    return stack_copy_read(&memory->copy_ticket, at, bytes, size,
                           memory->was_live ? GUESSED_COPY_SIZE : STACK_COPY_LIMIT);
}

void stack_vouch_for_slot(struct memory *memory, uint64_t slot)
{
    struct window *window = &memory->window;
    if (!is_next_frame(window, slot, sizeof(uintptr_t)))
        return;
    uintptr_t base = (uintptr_t)window->base;
    uintptr_t end = (uintptr_t)window_end(window);
    uintptr_t last_page = (uintptr_t)align_down(slot + sizeof end - 1, SMALLEST_PAGE_SIZE);
    /* The slot's own page has just been read. Past a guard page, a window starts anew. */
    if (last_page > end && safe_read_extent(end, last_page - end) < last_page - end)
        base = last_page;
    *window = window_in_place(base, last_page + SMALLEST_PAGE_SIZE - base);
    if (base == memory->first_page)
        stack_record_extend(window);
}
