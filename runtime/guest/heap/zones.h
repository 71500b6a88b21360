/* Redzones: the poison around a block and in a freed one, which reveals stray stores later. */
#pragma once
#include "guest/heap/blocks.h"

/* memset and memcpy that bypass the checker's own wrappers. */
void bytes_fill(void *to, uint8_t value, uint64_t size);
void bytes_copy(void *to, const void *from, uint64_t size);

/* How wide each zone of such a block should be. */
uint64_t zone_width(uint64_t size);
void zones_lay(const struct block *block);
/* Returns where the poison ends. */
uint8_t *zones_poison_content(const struct block *block);
/* Replaces all its poison with zeros, so that none turns up in a later block. */
void zones_clear(const struct block *block);
/* These die if they find damage. */
void zones_verify(const struct block *block);
void zones_sweep(const uint64_t *pages, uint64_t count);
