/* What an inspected replay collects for triage: where code is mapped, and the end of stderr. */
#pragma once
#include "base/call.h"

#define CODE_LIMIT 4096
/* Enough for the longest reports of AddressSanitizer. */
#define OUTPUT_LIMIT (64 * 1024UL)

struct evidence {
    struct {
        uint32_t program_count;
        uint32_t latest_input; /* the latest arrival among the messages that were read */
    } of_run;                  /* the rest is of one process */
    uint32_t program_count;    /* what the run's was, once this process had started its program */
    uint32_t code_count, output_size;
    struct mapped_code code[CODE_LIMIT];
    uint8_t output[2 * OUTPUT_LIMIT];
};

extern struct evidence evidence;

/* From now on no overlay changes the program's code, so every address is an original one. */
void evidence_start(int plan_fd);
/* Keeps what is written to descriptor 2, wherever that leads. */
void evidence_note_call(const struct call *call);
