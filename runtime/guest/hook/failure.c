/* The library's errors, in the form and with the status of the commands' own. */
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
