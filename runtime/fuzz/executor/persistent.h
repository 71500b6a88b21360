/* Persistent mode, as in AFL++ and libFuzzer: nothing is restored, and a run ends when the
 * harness's driver comes back to read its next input. */
#pragma once
#include "base/call.h"

/* At the snapshot point. False unless that is the read of a stream. */
bool persistent_start(void);
/* Sees each call. True if it is that read again, which is then ready to be served afresh. */
bool persistent_is_back(const struct call *call);
