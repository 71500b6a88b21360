/* Listing each call of a run, so that Python can compare two runs. */
#pragma once

/* Wraps the gate's handler of calls. That has to be done again once it has been replaced. */
void calls_watch(void);
