/* Descriptors that deliver the expirations of a timer. */
#pragma once
#include "model/fs/file.h"

/* NULL if the file is of another kind. */
struct timer *timerfd_timer(const struct file *file);
