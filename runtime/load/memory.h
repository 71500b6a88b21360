/* The program's memory calls. The runtime picks every address, so addresses repeat in replay. */
#pragma once
#include "base/call.h"
#include "load/address_map.h"
#include "load/mappings.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* The operations that really change the address space. A snapshot installs undoable ones. */
struct memory_backend {
    long (*map)(uint64_t start, uint64_t size, int protection, int flags, int fd, uint64_t offset);
    long (*unmap)(uint64_t start, uint64_t size);
    long (*protect)(uint64_t start, uint64_t size, int protection);
    long (*discard)(uint64_t start, uint64_t size);
    long (*resize_heap)(uint64_t old_end, uint64_t new_end);
};

extern const struct memory_backend memory_direct;
extern const struct memory_backend *memory_backend;

/* The end of the heap's last page. */
uint64_t memory_heap_end(void);
/* From now on new mappings get addresses that have never been used. */
void memory_diverge(void);
/* An address for an mmap call, or a negative errno. An object gets a slot of its own. */
long memory_place(uint64_t hint, uint64_t size, int flags, bool is_object);
enum mapping_kind memory_kind(int flags);
long memory_map(struct mapping mapping, int flags, int fd, uint64_t offset);
/* Removes every mapping, as execve does. */
void memory_clear(void);
void memory_set_stack(uint64_t size);

long memory_munmap(uint64_t start, uint64_t size);
long memory_mprotect(uint64_t start, uint64_t size, int protection);
long memory_madvise(uint64_t start, uint64_t size, int advice);
long memory_brk(uint64_t end);
/* Where an mremap call leaves the mapping, or a negative errno. */
long memory_place_remap(const struct call *call);
/* Has the kernel move the pages there. */
long memory_remap(const struct call *call, uint64_t target);

/* Where a shmat call puts a segment, and the mapping that it makes there. */
long memory_place_segment(const struct call *call, uint64_t size);
struct mapping memory_segment(const struct call *call, uint64_t start, uint64_t size);
long memory_shmdt(uint64_t start);
