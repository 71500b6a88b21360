/* The calls that read and change ids and capabilities. */
#include "model/proc/credentials.h"

#include <linux/securebits.h>
#include <sys/prctl.h>

#include "model/answers.h"
#include "model/sched/tasks.h"

#define GROUP_LIMIT 65536
/* Those that follow the file system user id. */
#define FILE_CAPABILITIES                                                                          \
    (1UL << CAP_CHOWN | 1UL << CAP_MKNOD | 1UL << CAP_DAC_OVERRIDE | 1UL << CAP_DAC_READ_SEARCH |  \
     1UL << CAP_FOWNER | 1UL << CAP_FSETID | 1UL << CAP_MAC_OVERRIDE | 1UL << CAP_LINUX_IMMUTABLE)

typedef struct __user_cap_data_struct capability_words;

static struct ids first_ids(long number)
{
    struct ids ids = {0};
    answers_first_buffer(number, -1, 0, &ids.real, sizeof ids.real);
    answers_first_buffer(number, -1, 1, &ids.effective, sizeof ids.effective);
    answers_first_buffer(number, -1, 2, &ids.saved, sizeof ids.saved);
    ids.file_system = ids.effective;
    return ids;
}

static void set_capabilities(struct credentials *own, const capability_words words[2])
{
    own->effective = words[0].effective | (uint64_t)words[1].effective << 32;
    own->permitted = words[0].permitted | (uint64_t)words[1].permitted << 32;
    own->inheritable = words[0].inheritable | (uint64_t)words[1].inheritable << 32;
}

void credentials_start(void)
{
    struct credentials *own = current_credentials;
    capability_words words[2] = {0};
    own->user = first_ids(SYS_getresuid);
    own->group = first_ids(SYS_getresgid);
    own->bounding = ALL_CAPABILITIES;
    own->effective = own->permitted = own->user.effective ? 0 : ALL_CAPABILITIES;
    if (answers_first_buffer(SYS_capget, -1, 1, words, sizeof words))
        set_capabilities(own, words);
    FOR_EACH_ANSWER(answer, SYS_prctl)
        if (answer->event->args[0] == PR_CAPBSET_READ && answer->event->kind == EVENT_SURVEY &&
            !answer->event->result)
            own->bounding &= ~(1UL << answer->event->args[1] % 64);
    FOR_EACH_ANSWER(answer, SYS_getgroups) {
        struct bytes groups = event_part(answer->event, 1);
        if (groups.size || !answer->event->result) {
            own->groups = (const uint32_t *)groups.data;
            own->group_count = groups.size / sizeof *own->groups;
            break;
        }
    }
}

void credentials_after_exec(void)
{
    struct credentials *own = current_credentials;
    bool is_root = !(own->secure_bits & SECBIT_NOROOT) && (!own->user.real || !own->user.effective);
    own->user.saved = own->user.file_system = own->user.effective;
    own->group.saved = own->group.file_system = own->group.effective;
    own->permitted = is_root ? own->bounding | own->inheritable : own->ambient;
    own->effective = is_root && own->user.effective ? own->ambient : own->permitted;
    own->secure_bits &= ~SECBIT_KEEP_CAPS;
}

bool credentials_have_group(const struct credentials *credentials, uint32_t group)
{
    for (uint32_t i = 0; i < credentials->group_count; i++)
        if (credentials->groups[i] == group)
            return true;
    return group == credentials->group.file_system;
}

static bool has_root(struct ids ids)
{
    return !ids.real || !ids.effective || !ids.saved;
}

static void adjust_capabilities(struct credentials *own, struct ids old)
{
    if (own->secure_bits & SECBIT_NO_SETUID_FIXUP)
        return;
    if (has_root(old) && !has_root(own->user)) {
        own->ambient = 0;
        if (!(own->secure_bits & SECBIT_KEEP_CAPS))
            own->permitted = own->effective = 0;
    }
    if (!old.effective != !own->user.effective)
        own->effective = own->user.effective ? 0 : own->permitted;
    else if (old.file_system && !own->user.file_system)
        own->effective |= own->permitted & FILE_CAPABILITIES;
    else if (!old.file_system && own->user.file_system)
        own->effective &= ~FILE_CAPABILITIES;
}

static bool may_set_any(const struct ids *ids)
{
    return capable(ids == &current_credentials->user ? CAP_SETUID : CAP_SETGID);
}

static bool is_among(const struct ids *ids, uint32_t id)
{
    return id == NO_ID || id == ids->real || id == ids->effective || id == ids->saved;
}

static long commit(struct ids *ids, struct ids new)
{
    struct ids old = *ids;
    *ids = new;
    current_process->is_undumpable |=
        old.effective != new.effective || old.file_system != new.file_system;
    if (ids == &current_credentials->user)
        adjust_capabilities(current_credentials, old);
    return 0;
}

static long set_three(struct ids *ids, uint32_t real, uint32_t effective, uint32_t saved)
{
    if (!may_set_any(ids) &&
        !(is_among(ids, real) && is_among(ids, effective) && is_among(ids, saved)))
        return -EPERM;
    effective = effective == NO_ID ? ids->effective : effective;
    return commit(ids, (struct ids){real == NO_ID ? ids->real : real, effective,
                                    saved == NO_ID ? ids->saved : saved, effective});
}

static long set_two(struct ids *ids, uint32_t real, uint32_t effective)
{
    if (!may_set_any(ids) && real != NO_ID && real != ids->real && real != ids->effective)
        return -EPERM;
    bool moves_saved = real != NO_ID || (effective != NO_ID && effective != ids->real);
    uint32_t saved = !moves_saved ? NO_ID : effective == NO_ID ? ids->effective : effective;
    return set_three(ids, real, effective, saved);
}

static long set_one(struct ids *ids, uint32_t id)
{
    if (id == NO_ID)
        return -EINVAL;
    if (may_set_any(ids))
        return set_three(ids, id, id, id);
    return id == ids->real || id == ids->saved ? set_three(ids, NO_ID, id, NO_ID) : -EPERM;
}

static long set_file_system(struct ids *ids, uint32_t id)
{
    struct ids old = *ids;
    if (id != NO_ID && (may_set_any(ids) || is_among(ids, id)))
        commit(ids, (struct ids){old.real, old.effective, old.saved, id});
    return old.file_system;
}

static long get_three(const struct ids *ids, uint32_t *real, uint32_t *effective, uint32_t *saved)
{
    STORE(real, ids->real);
    STORE(effective, ids->effective);
    STORE(saved, ids->saved);
    return 0;
}

/* The calls for users and those for groups differ only in a letter. */
#define ID_CALLS(x, ids)                                                                           \
    SYSCALL(get##x##id, void)                                                                      \
    {                                                                                              \
        return (ids)->real;                                                                        \
    }                                                                                              \
    SYSCALL(gete##x##id, void)                                                                     \
    {                                                                                              \
        return (ids)->effective;                                                                   \
    }                                                                                              \
    SYSCALL(getres##x##id, uint32_t *real, uint32_t *effective, uint32_t *saved)                   \
    {                                                                                              \
        return get_three(ids, real, effective, saved);                                             \
    }                                                                                              \
    SYSCALL(set##x##id, uint32_t id)                                                               \
    {                                                                                              \
        return set_one(ids, id);                                                                   \
    }                                                                                              \
    SYSCALL(setre##x##id, uint32_t real, uint32_t effective)                                       \
    {                                                                                              \
        return set_two(ids, real, effective);                                                      \
    }                                                                                              \
    SYSCALL(setres##x##id, uint32_t real, uint32_t effective, uint32_t saved)                      \
    {                                                                                              \
        return set_three(ids, real, effective, saved);                                             \
    }                                                                                              \
    SYSCALL(setfs##x##id, uint32_t id)                                                             \
    {                                                                                              \
        return set_file_system(ids, id);                                                           \
    }

ID_CALLS(u, &current_credentials->user)
ID_CALLS(g, &current_credentials->group)

SYSCALL(getgroups, int room, uint32_t *groups)
{
    const struct credentials *own = current_credentials;
    if (room < 0 || (room && (uint32_t)room < own->group_count))
        return -EINVAL;
    store(groups, own->groups, room ? own->group_count * sizeof *groups : 0);
    return own->group_count;
}

SYSCALL(setgroups, uint32_t count, const uint32_t *given)
{
    if (!capable(CAP_SETGID) || count > GROUP_LIMIT)
        return capable(CAP_SETGID) ? -EINVAL : -EPERM;
    uint32_t *groups = kernel_allocate(count * sizeof *groups);
    for (uint32_t i = 0, place; i < count; i++) {
        uint32_t group = FETCH(&given[i]);
        if (group == NO_ID)
            return -EINVAL;
        for (place = i; place && groups[place - 1] > group; place--)
            groups[place] = groups[place - 1];
        groups[place] = group;
    }
    current_credentials->groups = groups;
    current_credentials->group_count = count;
    return 0;
}

/* How many words each set has in the version that the header asks for, or 0. */
static size_t word_count(struct __user_cap_header_struct *header)
{
    uint32_t version = FETCH(&header->version);
    if (version == _LINUX_CAPABILITY_VERSION_2 || version == _LINUX_CAPABILITY_VERSION_3)
        return 2;
    if (version != _LINUX_CAPABILITY_VERSION_1)
        STORE(&header->version, _LINUX_CAPABILITY_VERSION_3);
    return version == _LINUX_CAPABILITY_VERSION_1;
}

SYSCALL(capget, struct __user_cap_header_struct *header, capability_words *data)
{
    size_t count = word_count(header);
    if (!data || !count || FETCH(&header->pid) < 0)
        return data ? -EINVAL : 0;
    const struct credentials *own = &task_named(FETCH(&header->pid))->attributes.credentials;
    for (size_t i = 0; i < count; i++)
        STORE(&data[i], (capability_words){own->effective >> 32 * i, own->permitted >> 32 * i,
                                           own->inheritable >> 32 * i});
    return 0;
}

SYSCALL(capset, struct __user_cap_header_struct *header, const capability_words *data)
{
    struct credentials *old = current_credentials, new = *old;
    capability_words words[2] = {0};
    size_t count = word_count(header);
    uint32_t pid = FETCH(&header->pid);
    if (!count || (pid && pid != current->id))
        return count ? -EPERM : -EINVAL;
    fetch(words, data, count * sizeof *words);
    set_capabilities(&new, words);
    new.effective &= ALL_CAPABILITIES;
    new.permitted &= ALL_CAPABILITIES;
    new.inheritable &= ALL_CAPABILITIES;
    uint64_t addable = old->bounding & (capable(CAP_SETPCAP) ? ALL_CAPABILITIES : old->permitted);
    if (new.inheritable & ~(old->inheritable | addable) || new.permitted & ~old->permitted ||
        new.effective & ~new.permitted)
        return -EPERM;
    new.ambient &= new.permitted & new.inheritable;
    *old = new;
    return 0;
}
