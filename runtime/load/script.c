/* Splitting a #! line into an interpreter and its one argument. */
#include "load/script.h"

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

long script_parse(struct script *script, const char **interpreter)
{
    char *line = script_next_line(script), *end = line, *start = line + 2;
    if (strncmp(line, "#!", 2))
        return -ENOEXEC;
    if (script->depth == SCRIPT_DEPTH)
        return -ELOOP;
    if (!script->depth++)
        script->prefix[script->prefix_count++] = script->name;
    while (*end && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = 0;
    while (is_blank(*start))
        start++;
    char *argument = start;
    while (*argument && !is_blank(*argument))
        argument++;
    while (is_blank(*argument))
        *argument++ = 0;
    if (*argument)
        script->prefix[script->prefix_count++] = argument;
    *interpreter = script->prefix[script->prefix_count++] = start;
    return *start ? 0 : -ENOEXEC;
}
