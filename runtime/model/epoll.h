/* epoll. It hands back the data that this run registered, never a recorded pointer. */
#pragma once
#include "model/io.h"

struct readiness epoll_readiness(struct object *object);
