/* ENVFUZZ_MODE=record and =replay: the process becomes env-fuzz. It needs the plan. */
#pragma once
#include "guest/hook/objects.h"

NORETURN void handover(struct invocation invocation);
