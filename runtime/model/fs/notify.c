/* Queueing inotify events. */
#include "model/fs/notify.h"

#include "model/sched/wait.h"

#define EVENT_LIMIT 16384

static void queue_event(struct inotify *owner, int id, uint32_t mask, uint32_t cookie,
                        const char *name)
{
    struct {
        struct inotify_event head;
        char name[NAME_LIMIT + 1];
    } event = {{id, mask, cookie, *name ? ROUND_UP(strlen(name) + 1, sizeof event.head) : 0}, ""};
    struct queue *queue = &owner->events;
    memcpy(event.name, name, strlen(name));
    if (queue->count >= EVENT_LIMIT)
        event.head = (struct inotify_event){.wd = -1, .mask = IN_Q_OVERFLOW};
    size_t size = sizeof event.head + event.head.len;
    /* Equal events in a row are one. */
    if (queue->first && queue->last->end == size && !memcmp(queue->last->data, &event, size))
        return;
    queue_push_bytes(queue, &event, size);
    owner->wakeups++;
    wait_wake_all();
}

void watch_remove(struct watch *watch)
{
    struct watch **link = &watch->inode->watches;
    while (*link != watch)
        link = &(*link)->next_of_inode;
    *link = watch->next_of_inode;
    for (link = &watch->owner->watches; *link != watch;)
        link = &(*link)->next_of_owner;
    *link = watch->next_of_owner;
    queue_event(watch->owner, watch->id, IN_IGNORED, 0, "");
}

static void tell(struct inode *watched, uint32_t mask, uint32_t cookie, const char *name)
{
    for (struct watch *watch = watched->watches; watch; watch = watch->next_of_inode) {
        if (!(watch->mask & mask & IN_ALL_EVENTS))
            continue;
        queue_event(watch->owner, watch->id, mask, cookie, name);
        if (watch->mask & IN_ONESHOT)
            watch_remove(watch);
    }
}

static uint32_t with_type(const struct inode *inode, uint32_t event)
{
    bool is_typed = !(event & (IN_DELETE_SELF | IN_MOVE_SELF));
    return event | (is_typed && inode_is(inode, S_IFDIR) ? IN_ISDIR : 0);
}

void notify_self(struct inode *inode, uint32_t event)
{
    tell(inode, with_type(inode, event), 0, "");
}

void notify_entry(const struct dentry *dentry, const struct inode *inode, uint32_t event,
                  uint32_t cookie)
{
    tell(dentry->directory, with_type(inode, event), cookie, dentry->name);
}

void notify(struct inode *inode, const struct dentry *dentry, uint32_t event)
{
    if (dentry && dentry->directory->watches)
        notify_entry(dentry, inode, event, 0);
    if (inode->watches)
        notify_self(inode, event);
}

void notify_deleted(struct inode *inode)
{
    notify_self(inode, IN_DELETE_SELF);
    while (inode->watches)
        watch_remove(inode->watches);
}
