/* Reading, writing and polling eventfd, timerfd and signalfd descriptors. */
#pragma once
#include "model/fs/transfer.h"

long event_create(const struct call *call);
long event_read(struct description *description, const struct transfer *transfer);
long event_write(struct description *description, const struct transfer *transfer);
struct readiness event_readiness(struct object *object, bool wants_input);
