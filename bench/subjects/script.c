/* Compiles the JavaScript on standard input with Duktape, and does not run it. */
#include <stdio.h>

#include "duktape.h"

int main(void)
{
    static char text[1 << 16];
    duk_context *context = duk_create_heap_default();
    size_t size = fread(text, 1, sizeof text, stdin);
    if (duk_pcompile_lstring(context, 0, text, size))
        puts(duk_safe_to_string(context, -1));
    return 0;
}
