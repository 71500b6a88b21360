/* The library's errors, with the same format and exit status as those of the env-fuzz commands. */
#include "guest/hook/failure.h"

#include "base/sys.h"
#include "base/text.h"

void give_up(const char *format, ...)
{
    struct text text = {0};
    va_list values;
    va_start(values, format);
    text_add(&text, "error: ");
    text_add_list(&text, format, values);
    text_add(&text, "\n");
    va_end(values);
    sys_write_all(2, text.data, text.size);
    sys_exit(STATUS_FAILURE);
}
