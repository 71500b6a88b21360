/* Included before every file: with nothing to import, no access needs a global offset table. */
#ifndef __ASSEMBLER__
#include <features.h>
#pragma GCC visibility push(hidden)
#endif
