/* epoll. It hands back the data that this run registered, never a recorded pointer. */
#pragma once
#include "model/fs/io.h"

/* As io_readiness, but for an epoll object too. */
struct readiness any_readiness(struct description *description, bool wants_input);
