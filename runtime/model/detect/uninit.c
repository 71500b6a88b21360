/* Finding the longest row of fill bytes in what a call writes. */
#include "model/detect/uninit.h"

#include "base/written.h"
#include "model/kernel.h"

/* Binary output has the byte by chance, but not so many in a row. */
#define TELLING_LENGTH 8

struct row {
    uint32_t length, longest;
};

static void visit(void *context, struct bytes piece)
{
    struct row row = *(struct row *)context;
    for (size_t i = 0; i < piece.size; i++) {
        row.length = piece.data[i] == FIRST_FILL ? row.length + 1 : 0;
        row.longest = MAX(row.longest, row.length);
    }
    *(struct row *)context = row;
}

static bool is_echo(void)
{
    struct row row = {0};
    for (uint32_t i = 0; i < model_patch.count; i++)
        visit(&row, (struct bytes){model_patch.changes[i].data, model_patch.changes[i].size});
    return row.longest;
}

void uninit_on_call(const struct call *call)
{
    struct row row = {0};
    written_visit(call, visit, &row);
    uint32_t length = MIN(row.longest, TELLING_LENGTH);
    if (length && length >= kernel.leak_length && !is_echo())
        kernel.leak_length = length, kernel.leak = hash_step(site_of_call(), length);
}
