/* Parses calls such as f(a, g(b)). It crashes on deep ones, but only if all the text is right. */
#include <ctype.h>
#include <unistd.h>

static char text[8192], *next = text;

/* The depth, or a large negative number. */
static int parse(void)
{
    int deepest = 0;
    if (!islower(*next))
        return -1000;
    while (islower(*next))
        next++;
    if (*next != '(')
        return 0;
    do {
        next++;
        int depth = parse();
        if (depth < 0)
            return depth;
        deepest = depth > deepest ? depth : deepest;
    } while (*next == ',');
    return *next++ == ')' ? deepest + 1 : -1000;
}

int main(void)
{
    if (read(0, text, sizeof text - 1) > 0 && parse() >= 5 && *next == ';')
        __builtin_trap();
}
