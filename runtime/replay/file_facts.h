/* What a recorded call shows of files that the model cannot work out: timestamps, inode numbers,
 * the order of a listing, and the changes of other processes. */
#pragma once
#include "model/fs/file.h"
#include "replay/comparison.h"

enum comparison file_facts_before(const struct call *call, const struct event *event);
enum comparison file_facts_before_read(struct file *file, const struct event *event);
/* After the handler of a successful call. Says how the model differs, or is NULL. Either way the
 * model then has what the log shows. */
const char *file_facts_after(const struct call *call, const struct event *event, long result);
/* The note of a descriptor, which follows the given call. */
void file_facts_of_descriptor(const struct event *note, uint32_t node, const struct call *call);
