/* Listing directories. */
#pragma once
#include "model/answer.h"

long listing_getdents(const struct call *call);
