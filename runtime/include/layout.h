/* Every layout that C and Python share; not a public interface. Python's bindings come from these
 * files, so keep to one field a line, numeric #defines, enums and structs. */
#pragma once
#include "include/layout/detectors.h"
#include "include/layout/dialogue.h"
#include "include/layout/log.h"
#include "include/layout/plan.h"
#include "include/layout/progress.h"
#include "include/layout/reports.h"
#include "include/layout/search.h"
#include "include/layout/tables.h"
#include "include/layout/world.h"
