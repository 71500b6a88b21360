/* Keeping the real protection of pages in step with the areas and the hot set. Each function that
 * returns false has run into a limit, after which no restore is possible. */
#pragma once
#include "snapshot/areas.h"

/* Notes which of the program's mappings show the same pages. */
void pages_start(void);
/* Gives areas that are mapped, and not directly, this protection. */
bool pages_protect(struct areas areas, int protection);
/* The same, whatever their real protection is. */
bool pages_reset_protection(struct areas areas, int protection);
/* Makes a cold page of a writable area hot. */
bool pages_catch_write(const struct area *area, uint64_t page);
/* Makes every page of the area that holds anything but zeros hot. The area must be writable. */
bool pages_sweep(struct area *area);
/* Write-protects the hot pages that have been idle for long. */
void pages_cool(void);
