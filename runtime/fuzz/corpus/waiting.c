/* Lists that are linked through the entries. */
#include "fuzz/corpus/waiting.h"

void waiting_add(struct waiting *waiting, struct entry *entry, bool goes_first)
{
    for (int i = 0; i < WAITING_LISTS; i++) {
        if (!waiting->first[i]) {
            waiting->first[i] = waiting->last[i] = entry;
        } else if (goes_first) {
            entry->next_waiting[i] = waiting->first[i];
            waiting->first[i] = entry;
        } else {
            waiting->last[i]->next_waiting[i] = entry;
            waiting->last[i] = entry;
        }
    }
}

struct entry *waiting_take(struct waiting *waiting, enum waiting_list list)
{
    struct entry *entry = waiting->first[list];
    if (entry)
        waiting->first[list] = entry->next_waiting[list];
    return entry;
}
