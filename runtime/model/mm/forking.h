/* What fork, exec and a switch of process mean for memory. */
#pragma once
#include "model/kernel.h"

/* Makes each shared mapping really shared. Until a fork it is private, which a snapshot needs. */
void forking_share_memory(void);
/* A new program has been loaded. */
void forking_start_memory(void);
/* Each process has its own copy of a mapped file. It saves that at the end of its turn, and takes
 * up what others have written at the start of its next. */
void forking_save_views(void);
void forking_fill_views(void);
