/* The printf family: the strings that a format takes, and the buffer that it fills. */
#include <stdarg.h>
#include <stdio.h>

#include "guest/heap/access.h"
#include "guest/heap/next.h"

static bool is_among(char letter, const char *letters)
{
    while (*letters && *letters != letter)
        letters++;
    return *letters;
}

static size_t take_count(const char **at, va_list values)
{
    size_t count = 0;
    if (**at == '*') {
        ++*at;
        return va_arg(values, int);
    }
    while (**at >= '0' && **at <= '9')
        count = count * 10 + *(*at)++ - '0';
    return count;
}

/* False for what it cannot parse: numbered arguments, and custom conversions. */
static bool check_conversion(const char **at, va_list values, const char *culprit)
{
    size_t precision = SIZE_MAX;
    bool is_wide = false, is_long_double = false;
    while (is_among(**at, "-+ #0'I"))
        ++*at;
    take_count(at, values);
    if (**at == '.')
        ++*at, precision = take_count(at, values);
    for (; is_among(**at, "hlLqjzZt"); ++*at)
        is_long_double |= is_among(**at, "Lq") || (is_wide && **at == 'l'), is_wide |= **at == 'l';
    char letter = *(*at)++;
    if (letter == 's' && !is_wide)
        access_check_string(va_arg(values, const char *), precision, culprit);
    else if (is_among(letter, "diouxXcCsSpn"))
        va_arg(values, long);
    else if (is_among(letter, "eEfFgGaA") && is_long_double)
        va_arg(values, long double);
    else if (is_among(letter, "eEfFgGaA"))
        va_arg(values, double);
    else
        return letter == '%' || letter == 'm';
    return true;
}

static void check_format(const char *format, va_list given, const char *culprit)
{
    va_list values;
    va_copy(values, given);
    access_check_string(format, SIZE_MAX, culprit);
    while (format && *format)
        if (*format++ == '%' && !check_conversion(&format, values, culprit))
            break;
    va_end(values);
}

/* The parameters are those before the format. A function that fills no buffer has a size of 0. */
#define FORMATS(name, list_name, parameters, arguments, to, size)                                  \
    EXPORT int list_name(LIST parameters const char *format, va_list values);                      \
    static int checked_##name(LIST parameters const char *format, va_list values)                  \
    {                                                                                              \
        check_format(format, values, #name);                                                       \
        int result = NEXT(list_name)(LIST arguments format, values);                               \
        if (result >= 0)                                                                           \
            access_check(to, MIN(result + 1L, (long)MIN(size, INT64_MAX)), true, #name);           \
        return result;                                                                             \
    }                                                                                              \
    EXPORT int list_name(LIST parameters const char *format, va_list values)                       \
    {                                                                                              \
        return checked_##name(LIST arguments format, values);                                      \
    }                                                                                              \
    EXPORT int name(LIST parameters const char *format, ...)                                       \
    {                                                                                              \
        va_list values;                                                                            \
        va_start(values, format);                                                                  \
        int result = checked_##name(LIST arguments format, values);                                \
        va_end(values);                                                                            \
        return result;                                                                             \
    }

FORMATS(printf, vprintf, (), (), NULL, 0)
FORMATS(fprintf, vfprintf, (FILE * file, ), (file, ), NULL, 0)
FORMATS(dprintf, vdprintf, (int fd, ), (fd, ), NULL, 0)
FORMATS(asprintf, vasprintf, (char **to, ), (to, ), NULL, 0)
FORMATS(sprintf, vsprintf, (char *to, ), (to, ), to, SIZE_MAX)
FORMATS(snprintf, vsnprintf, (char *to, size_t size, ), (to, size, ), to, size)

FORMATS(__printf_chk, __vprintf_chk, (int level, ), (level, ), NULL, 0)
FORMATS(__fprintf_chk, __vfprintf_chk, (FILE * file, int level, ), (file, level, ), NULL, 0)
FORMATS(__dprintf_chk, __vdprintf_chk, (int fd, int level, ), (fd, level, ), NULL, 0)
FORMATS(__asprintf_chk, __vasprintf_chk, (char **to, int level, ), (to, level, ), NULL, 0)
FORMATS(__sprintf_chk, __vsprintf_chk, (char *to, int level, size_t room, ), (to, level, room, ),
        to, SIZE_MAX)
FORMATS(__snprintf_chk, __vsnprintf_chk, (char *to, size_t size, int level, size_t room, ),
        (to, size, level, room, ), to, size)
