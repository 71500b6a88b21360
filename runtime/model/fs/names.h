/* The file system's names. It holds what the recording saw and what the program has made since;
 * any other path does not exist. */
#pragma once
#include "model/objects.h"

struct path {
    long error;           /* why looking it up found nothing */
    bool wants_directory; /* it ended in a slash */
    bool was_empty;       /* it stands for its directory descriptor */
    size_t size;
    char text[2 * PATH_LIMIT]; /* absolute, without . and .. */
};

void names_start(void);
/* Of the call's path argument at index, which may follow a directory descriptor. */
void names_resolve(const struct call *call, int index, struct path *path);
/* Resolves and finds it. NULL, with the path's error set, if there is nothing. */
struct object *names_look_up(const struct call *call, int index, bool follows_link,
                             struct path *path);
/* The name itself, as the calls that make or move one see it: no link is followed at its end, and a
 * final slash is only noted. Fails if the directory that would hold it cannot be reached. */
struct object *names_look_up_entry(const struct call *call, int index, struct path *path);
/* 0 if something could be made at a path that does not exist yet. */
long names_check_parent(struct path *path);
/* object is NULL to remove the name. */
void names_set(const struct path *path, struct object *object);
bool names_have_changed(const struct path *path);
typedef void name_visitor(void *context, const char *name, const struct object *object);
void names_visit_children(const char *directory, name_visitor *visit, void *context);
const char *names_copy(const struct path *path);

/* Fails as unanswerable if the recording does not show it, as for one that was passed in a jail. */
const char *names_of_directory(const struct object *directory);
const char *names_directory(void);
void names_set_directory(const char *path);
