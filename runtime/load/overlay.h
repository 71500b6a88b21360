/* Overlays: mapping rewritten code over the original code of a loaded ELF object. */
#pragma once
#include "load/mappings.h"

#define OBJECT_LIMIT 1100 /* more than there are slots */

struct counters {
    const struct binary *binary;
    uint64_t bias;
    uint8_t *values;
    uint32_t first; /* the index of the first, among the counters of all objects */
    uint32_t count;
};

/* An executable mapping, and where it begins in its file. */
struct code {
    uint64_t start, size, offset;
    uint64_t bias;
    bool has_trampolines, is_patched;
};

/* hook is what patched syscall sites jump to. */
void overlay_start(const int *plan_fd, void (*hook)(void));
/* The plan's entry for an object, or NULL. */
const struct binary *overlay_binary(const char *path);
/* Maps part of an object, and notes whether its overlay is now due. binary may be NULL. */
long overlay_map(const struct binary *binary, struct mapping mapping, int flags, int fd,
                 uint64_t offset);
/* Maps the pending overlay, once the loader has finished mapping segments over each other. */
void overlay_settle(void);
void overlay_forget(void);

/* The latest executable mapping of an object, or NULL. */
const struct code *overlay_code(const struct binary *binary);
/* The preemption site at this linked address, or with its copy there; or NULL. */
const struct preemption_site *overlay_site(const struct binary *binary, uint32_t address);
/* Where a site's instruction runs: in place and in a trampoline. Either may be 0. */
void overlay_site_places(const struct code *code, const struct preemption_site *site,
                         uint64_t places[2]);
/* The same for any instruction. False if its object is not loaded. */
bool overlay_places(const struct binary *binary, uint32_t address, uint64_t places[2]);
/* Where a trap that the rewriter placed continues, or 0. */
uint64_t overlay_trap_target(uint64_t address);
const struct counters *overlay_counters(size_t *count);
/* Called after the counters with this index in that list have been mapped. May be NULL. */
extern void (*overlay_on_counters)(size_t index);
/* What the checks on loads and stores call. Only a replay has such checks. */
extern void (*overlay_access_entry)(void);
