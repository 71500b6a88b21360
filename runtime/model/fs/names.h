/* The file system namespace. It holds the paths that the recording saw and those that the program
 * has created since; any other path does not exist. */
#pragma once
#include "model/objects.h"

struct path {
    long error;           /* why looking it up found nothing */
    bool wants_directory; /* it ended in a slash */
    bool was_empty;       /* it was "", and so means the directory descriptor itself */
    size_t size;
    char text[2 * PATH_LIMIT]; /* absolute, without . and .. */
};

void names_start(void);
/* Resolves the call's path argument at index, which may be relative to a directory descriptor. */
void names_resolve(const struct call *call, int index, struct path *path);
/* Resolves the path and returns its object. NULL, with path->error set, if there is none. */
struct object *names_look_up(const struct call *call, int index, bool follows_link,
                             struct path *path);
/* Looks up the directory entry itself, for calls that create or rename one: a final symlink is not
 * followed, and a trailing slash is only noted. Fails if the parent directory cannot be reached. */
struct object *names_look_up_entry(const struct call *call, int index, struct path *path);
/* 0 if something could be made at a path that does not exist yet. */
long names_check_parent(struct path *path);
/* object is NULL to remove the name. */
void names_set(const struct path *path, struct object *object);
bool names_have_changed(const struct path *path);
typedef void name_visitor(void *context, const char *name, const struct object *object);
void names_visit_children(const char *directory, name_visitor *visit, void *context);
const char *names_copy(const struct path *path);

/* The directory's path. UNANSWERABLE if the recording lacks it, as for one passed into a chroot. */
const char *names_of_directory(const struct object *directory);
const char *names_directory(void);
void names_set_directory(const char *path);
