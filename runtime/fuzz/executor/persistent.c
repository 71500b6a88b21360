/* Recognising the driver's read, and rewinding its stream. */
#include "fuzz/executor/persistent.h"

#include "model/fs/descriptors.h"
#include "model/fs/stream.h"

static struct {
    struct call read;
    struct stream *stream, at_start;
    bool is_inside;
} persistent;

bool persistent_start(void)
{
    persistent.read = thread_call();
    const struct file *file = descriptor_find(persistent.read.args[0]);
    if (persistent.read.number != SYS_read || !file || !file->stream)
        return false;
    persistent.stream = file->stream;
    persistent.at_start = *file->stream;
    return true;
}

bool persistent_is_back(const struct call *call)
{
    if (call->number != SYS_read || call->args[1] != persistent.read.args[1])
        return false;
    *persistent.stream = persistent.at_start;
    persistent.is_inside = !persistent.is_inside;
    return !persistent.is_inside;
}
