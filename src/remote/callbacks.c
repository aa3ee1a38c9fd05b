/* Spaces that the user describes: a snapshot, and the same with callbacks. */
#include "remote/remote.h"

#include "base/options.h"
#include "remote/fde.h"
#include "space/code.h"

struct user_space {
    struct remote remote;
    unspool_space_callbacks callbacks;
    struct code_provider provider;
    struct fde_copy fde;
};

static struct user_space *user_space_of(unspool_space *space)
{
    return CONTAINER_OF(space, struct user_space, remote.space);
}

/* A callback's positive result is outside its contract, and must not pass for success. */
static int as_error(int result, int otherwise)
{
    return result > 0 ? otherwise : result;
}

static int read_user(unspool_space *space, uint64_t address, void *buffer, size_t size)
{
    const unspool_space_callbacks *callbacks = &user_space_of(space)->callbacks;
    int error = UNSPOOL_ERROR_UNREADABLE;
    if (callbacks->read)
        error = callbacks->read(callbacks->data, space->argument, address, buffer, size);
    if (error && remote_read_mapped(remote_of(space), address, buffer, size) == 0)
        return 0;
    return as_error(error, UNSPOOL_ERROR_UNREADABLE);
}

static int write_user(unspool_space *space, uint64_t address, const void *bytes, size_t size)
{
    const unspool_space_callbacks *callbacks = &user_space_of(space)->callbacks;
    if (!callbacks->write)
        return UNSPOOL_ERROR_UNSUPPORTED;
    return as_error(callbacks->write(callbacks->data, space->argument, address, bytes, size),
                    UNSPOOL_ERROR_UNREADABLE);
}

static int ask_for_mapping(struct user_space *user, uint64_t address)
{
    const unspool_space_callbacks *callbacks = &user->callbacks;
    unspool_mapping mapping = {.size = sizeof mapping};
    int error =
        callbacks->find_mapping(callbacks->data, user->remote.space.argument, address, &mapping);
    if (error)
        return as_error(error, UNSPOOL_ERROR_NOT_FOUND);
    if (!range_holds(mapping.start, mapping.end, address))
        return UNSPOOL_ERROR_NOT_FOUND;
    user->remote.is_discovering = true;
    error = remote_add_mapping(&user->remote, &mapping);
    user->remote.is_discovering = false;
    return error;
}

static int discover_user(unspool_space *space, uint64_t address, enum module_use use,
                         struct module *module)
{
    struct user_space *user = user_space_of(space);
    bool must_ask = user->callbacks.find_mapping && !user->remote.is_discovering &&
                    !areas_find(&user->remote.areas, address);
    int error = must_ask ? ask_for_mapping(user, address) : 0;
    return error ? error : remote_discover(space, address, use, module);
}

static int find_user_table(struct code_provider *provider, unspool_space *space, uint64_t address,
                           struct generated_code *code)
{
    struct user_space *user = CONTAINER_OF(provider, struct user_space, provider);
    unspool_table table = {0};
    int error = user->callbacks.find_table(user->callbacks.data, space->argument, address, &table);
    if (error > 0 || error == UNSPOOL_ERROR_NO_UNWIND_DATA)
        return UNSPOOL_ERROR_NOT_FOUND;
    if (error)
        return error;
    if (table.space) {
        if (table.space == space || table.space->arch != space->arch)
            return UNSPOOL_ERROR_INVALID_ARGUMENT;
        code->start = address;
        code->end = address + 1;
        code->kind = CODE_ELSEWHERE;
        code->other = table.space;
        code->other_bias = table.bias;
        return 0;
    }
    error = fde_copy_read(&user->fde, space, table.fde, &code->fde);
    if (error)
        return error;
    code->start = code->fde.start;
    code->end = code->fde.end;
    code->kind = CODE_CFI;
    return range_holds(code->start, code->end, address) ? 0 : UNSPOOL_ERROR_NOT_FOUND;
}

static void close_user(unspool_space *space)
{
    areas_clear(&remote_of(space)->areas);
}

static const struct space_backend user_backend = {
    .read = read_user,
    .write = write_user,
    .discover = discover_user,
    .locate_file = remote_locate_file,
    .is_code = remote_is_code,
    .are_anonymous_code = remote_are_anonymous_code,
    .close = close_user,
    .takes_user_argument = true,
};

int unspool_space_open_callbacks(unspool_arch arch, const unspool_space_callbacks *callbacks,
                                 const unspool_space_options *options, unspool_space **space)
{
    *space = NULL;
    const struct arch *description = arch_for_machine(arch);
    if (!description)
        return UNSPOOL_ERROR_UNSUPPORTED_MACHINE;
    unspool_space_callbacks ours;
    struct remote *remote;
    int error = options_copy(&ours, sizeof ours, callbacks);
    if (!error)
        error =
            remote_create(&user_backend, description, sizeof(struct user_space), options, &remote);
    if (error)
        return error;
    struct user_space *user = user_space_of(&remote->space);
    user->callbacks = ours;
    if (ours.find_table) {
        user->provider.find = find_user_table;
        remote_set_provider(remote, &user->provider);
    }
    *space = &remote->space;
    return 0;
}

int unspool_space_open_snapshot(unspool_arch arch, const unspool_space_options *options,
                                unspool_space **space)
{
    return unspool_space_open_callbacks(arch, NULL, options, space);
}
