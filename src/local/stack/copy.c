/* The buffers for copies of stacks. Each is read as under a sequence lock, with its ticket for the
 * sequence number, so a cursor owns nothing and need never be closed. */
#include "local/stack/copy.h"

#include "base/number.h"
#include "base/pages.h"
#include "os/safe_read.h"
#include "os/sync/lease.h"

enum {
    COPIES = 4
};

struct stack_copy {
    struct lease writer;
    atomic_uint ticket; /* 0 while it is written. Modulo COPIES, it is the copy's index. */
    atomic_uintptr_t base;
    atomic_size_t length;
};

static struct stack_copy copies[COPIES];
static uint8_t copied_bytes[COPIES][STACK_COPY_LIMIT];
static atomic_uint last_ticket;

/* The kernel may be writing the bytes, in which case the ticket has changed. */
UNCHECKED static bool read_copy(uint32_t ticket, uintptr_t address, uint8_t *bytes, size_t size)
{
    struct stack_copy *copy = &copies[ticket % COPIES];
    if (ticket == 0 || atomic_load(&copy->ticket) != ticket)
        return false;
    uintptr_t offset = address - atomic_load(&copy->base);
    if (!range_fits(offset, size, atomic_load(&copy->length)))
        return false;
    for (size_t i = 0; i < size; i++)
        bytes[i] = __atomic_load_n(&copied_bytes[ticket % COPIES][offset + i], __ATOMIC_ACQUIRE);
    return atomic_load(&copy->ticket) == ticket;
}

/* Returns the ticket, or 0 if the buffer whose turn it is has another writer. */
static uint32_t make_copy(uintptr_t page, size_t size)
{
    uint32_t ticket = atomic_fetch_add(&last_ticket, 1) + 1;
    struct stack_copy *copy = &copies[ticket % COPIES];
    struct lease_token token;
    if (lease_take(&copy->writer, &token) == LEASE_BUSY &&
        lease_recover(&copy->writer, &token) == LEASE_BUSY)
        return 0;
    atomic_store(&copy->ticket, 0);
    atomic_store(&copy->base, page);
    atomic_store(&copy->length, safe_read_pages(page, copied_bytes[ticket % COPIES], size));
    atomic_store(&copy->ticket, ticket);
    lease_return(&copy->writer);
    return ticket;
}

int stack_copy_read(uint32_t *ticket, uintptr_t address, void *bytes, size_t size, size_t wanted)
{
    if (read_copy(*ticket, address, bytes, size))
        return 0;
    *ticket = make_copy((uintptr_t)align_down(address, SMALLEST_PAGE_SIZE), wanted);
    return read_copy(*ticket, address, bytes, size) ? 0 : safe_read(address, bytes, size);
}

void stack_copy_discard(void)
{
    for (size_t i = 0; i < COPIES; i++)
        atomic_store(&copies[i].ticket, 0);
}
