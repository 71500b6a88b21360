/* The far side of the checks that rewriter/passes/accesses.py puts before loads and stores. */
#pragma once

void accesses_entry(void);
