/* The functions of <string.h> and <wchar.h>. For a search, only the bytes it needed are checked. */
#include <stdlib.h>
#include <strings.h>
#include <wchar.h>

#include "guest/heap/access.h"
#include "guest/heap/next.h"

#define WIDE(count) ((count) > SIZE_MAX / sizeof(wchar_t) ? SIZE_MAX : (count) * sizeof(wchar_t))

#define COPIES(name, type, bytes)                                                                  \
    FORTIFIED(type *, name, (type * to, const type *from, size_t size), (to, from, size),          \
              WRITES(to, bytes), READS(from, bytes))

COPIES(memcpy, void, size)
COPIES(memmove, void, size)
COPIES(mempcpy, void, size)
COPIES(wmemcpy, wchar_t, WIDE(size))
COPIES(wmemmove, wchar_t, WIDE(size))

FORTIFIED(void *, memset, (void *to, int value, size_t size), (to, value, size), WRITES(to, size))
FORTIFIED(wchar_t *, wmemset, (wchar_t * to, wchar_t value, size_t size), (to, value, size),
          WRITES(to, WIDE(size)))
FORTIFIED(void, explicit_bzero, (void *to, size_t size), (to, size), WRITES(to, size))
CHECKED(void, bzero, (void *to, size_t size), (to, size), WRITES(to, size))
CHECKED(void, bcopy, (const void *from, void *to, size_t size), (from, to, size), WRITES(to, size),
        READS(from, size))

#define COMPARES(name, type, bytes)                                                                \
    CHECKED(int, name, (const type *a, const type *b, size_t size), (a, b, size), READS(a, bytes), \
            READS(b, bytes))

COMPARES(memcmp, void, size)
COMPARES(bcmp, void, size)
COMPARES(wmemcmp, wchar_t, WIDE(size))

static size_t length_of(const char *text, size_t limit, const char *culprit)
{
    access_check_string(text, limit, culprit);
    return NEXT(strnlen)(text, limit);
}

#define LENGTH(text, limit) length_of(text, limit, __func__)

FORTIFIED(char *, strcpy, (char *to, const char *from), (to, from),
          WRITES(to, LENGTH(from, SIZE_MAX) + 1))
FORTIFIED(char *, stpcpy, (char *to, const char *from), (to, from),
          WRITES(to, LENGTH(from, SIZE_MAX) + 1))
FORTIFIED(char *, strncpy, (char *to, const char *from, size_t size), (to, from, size),
          READS_STRING(from, size), WRITES(to, size))
FORTIFIED(char *, stpncpy, (char *to, const char *from, size_t size), (to, from, size),
          READS_STRING(from, size), WRITES(to, size))
FORTIFIED(char *, strcat, (char *to, const char *from), (to, from),
          WRITES(to + LENGTH(to, SIZE_MAX), LENGTH(from, SIZE_MAX) + 1))
FORTIFIED(char *, strncat, (char *to, const char *from, size_t size), (to, from, size),
          WRITES(to + LENGTH(to, SIZE_MAX), LENGTH(from, size) + 1))

CHECKED(char *, strdup, (const char *text), (text), READS_STRING(text, SIZE_MAX))
CHECKED(char *, strndup, (const char *text, size_t size), (text, size), READS_STRING(text, size))
CHECKED(char *, strrchr, (const char *text, int wanted), (text, wanted),
        READS_STRING(text, SIZE_MAX))
CHECKED(int, strcoll, (const char *a, const char *b), (a, b), READS_STRING(a, SIZE_MAX),
        READS_STRING(b, SIZE_MAX))

/* looked_at says how many bytes of the text the result shows to have been read. */
#define SEARCHES(type, name, parameters, arguments, looked_at)                                     \
    EXPORT type name parameters                                                                    \
    {                                                                                              \
        type result = NEXT(name) arguments;                                                        \
        READS(text, looked_at);                                                                    \
        return result;                                                                             \
    }

#define UP_TO(found) ((size_t)((const char *)(found) - (const char *)text) + 1)
#define UP_TO_OR_ALL(found) ((found) ? UP_TO(found) : NEXT(strlen)(text) + 1)

SEARCHES(size_t, strlen, (const char *text), (text), result + 1)
SEARCHES(size_t, strnlen, (const char *text, size_t size), (text, size), MIN(result + 1, size))
SEARCHES(size_t, wcslen, (const wchar_t *text), (text), WIDE(result + 1))
SEARCHES(size_t, strspn, (const char *text, const char *set), (text, set), *set ? result + 1 : 0)
SEARCHES(size_t, strcspn, (const char *text, const char *set), (text, set), result + 1)
SEARCHES(char *, strpbrk, (const char *text, const char *set), (text, set), UP_TO_OR_ALL(result))
SEARCHES(char *, strchr, (const char *text, int wanted), (text, wanted), UP_TO_OR_ALL(result))
SEARCHES(char *, strchrnul, (const char *text, int wanted), (text, wanted), UP_TO(result))
SEARCHES(char *, strstr, (const char *text, const char *part), (text, part),
         UP_TO_OR_ALL(result) + (result ? LENGTH(part, SIZE_MAX) - 1 : 0))
SEARCHES(char *, strcasestr, (const char *text, const char *part), (text, part),
         UP_TO_OR_ALL(result) + (result ? LENGTH(part, SIZE_MAX) - 1 : 0))
SEARCHES(void *, rawmemchr, (const void *text, int wanted), (text, wanted), UP_TO(result))
SEARCHES(void *, memchr, (const void *text, int wanted, size_t size), (text, wanted, size),
         result ? UP_TO(result) : size)
SEARCHES(void *, memrchr, (const void *text, int wanted, size_t size), (text, wanted, size), size)
SEARCHES(void *, memmem, (const void *text, size_t size, const void *part, size_t part_size),
         (text, size, part, part_size), (READS(part, part_size), size))

/* Only the first byte is checked: parsing stops at poison, which is never part of a number. */
#define PARSES(type, name, parameters, arguments)                                                  \
    CHECKED(type, name, parameters, arguments, READS(text, 1))

PARSES(long, strtol, (const char *text, char **end, int base), (text, end, base))
PARSES(unsigned long, strtoul, (const char *text, char **end, int base), (text, end, base))
PARSES(double, strtod, (const char *text, char **end), (text, end))

static void check_comparison(const char *a, const char *b, size_t limit,
                             int (*compare)(const char *, const char *, size_t),
                             const char *culprit)
{
    size_t room_of_a = access_room(a), room_of_b = access_room(b), room = MIN(room_of_a, room_of_b);
    if (room < limit && !compare(a, b, room))
        access_check_string(room == room_of_a ? a : b, limit, culprit);
}

#define COMPARES_STRINGS(name, bounded_name)                                                       \
    CHECKED(int, name, (const char *a, const char *b), (a, b),                                     \
            check_comparison(a, b, SIZE_MAX, NEXT(bounded_name), __func__))                        \
    CHECKED(int, bounded_name, (const char *a, const char *b, size_t size), (a, b, size),          \
            check_comparison(a, b, size, NEXT(bounded_name), __func__))

COMPARES_STRINGS(strcmp, strncmp)
COMPARES_STRINGS(strcasecmp, strncasecmp)

FORTIFIED(wchar_t *, wcscpy, (wchar_t * to, const wchar_t *from), (to, from),
          WRITES(to, WIDE(wcslen(from) + 1)))
FORTIFIED(wchar_t *, wcsncpy, (wchar_t * to, const wchar_t *from, size_t size), (to, from, size),
          WRITES(to, WIDE(size)))
FORTIFIED(wchar_t *, wcscat, (wchar_t * to, const wchar_t *from), (to, from),
          WRITES(to + wcslen(to), WIDE(wcslen(from) + 1)))
