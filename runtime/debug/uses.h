/* Telling Python at which call a single run first looks at each message, and whether it reads it.
 */
#pragma once
#include "include/basics.h"

void uses_start(void);
