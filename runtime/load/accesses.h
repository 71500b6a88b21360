/* The runtime's half of the checks that the rewriter's accesses pass puts on loads and stores. */
#pragma once

void accesses_entry(void);
