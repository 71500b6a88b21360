/* The .gcda files of a program built with --coverage, when Python has asked for them. */
#pragma once
#include "model/fs/file.h"

/* A new, empty file if the call is gcov's opening of a .gcda file. Otherwise NULL. */
struct file *profiles_open(const char *path, int flags);
/* The next function that writes the counters which have not been written yet, or 0. */
uint64_t profiles_next_dumper(void);
void profiles_report(void);
