/* Environment variables as inputs. They are changed once the loader has done with them. */
#pragma once

/* At the start of a changed run. */
void variables_apply(void);
