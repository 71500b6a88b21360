/* Compiled control flow of each kind: a switch, computed gotos, recursion and function pointers. */
typedef unsigned long word;

static word __attribute__((noinline)) collatz(word n)
{
    return n < 2 ? 0 : 1 + collatz(n % 2 ? 3 * n + 1 : n / 2);
}

static word __attribute__((noinline)) compare(word n)
{
    if (n % 7 < 3)
        return collatz(n % 5);
    return n % 7 == 3 ? n * 5 : n + 1;
}

static word __attribute__((noinline)) threaded(word n)
{
    static void *const steps[] = {&&twice, &&more, &&done};
    word state = n;

    goto *steps[state % 3];
twice:
    n *= 2;
    goto *steps[++state % 3];
more:
    n += 11;
    goto *steps[++state % 3];
done:
    return n;
}

/* As glibc's printf does it: no pointer to these labels exists. */
static word __attribute__((noinline, noclone)) by_differences(word n)
{
#define FROM_BASE(label) (int)(&&label - &&base)
    static const int steps[] = {FROM_BASE(one),  FROM_BASE(two),  FROM_BASE(three),
                                FROM_BASE(four), FROM_BASE(five), FROM_BASE(base)};

    goto *(&&base + steps[n % 6]);
one:
    n++;
two:
    n *= 2;
three:
    n ^= 5;
four:
    n += n / 4;
five:
    n--;
base:
    return n;
}

static word (*volatile operations[])(word) = {compare, threaded, by_differences};

word subject(const char *program)
{
    word value = 1;

    for (; program && *program; program++) {
        switch (*program) {
        case 'a':
            value += 3;
            break;
        case 'b':
            value *= 7;
            /* fall through */
        case 'c':
            value ^= 0x55;
            break;
        case 'd':
            value += collatz(value % 9);
            break;
        case 'e':
            value = operations[value % 3](value);
            break;
        case 'f':
            if (value & 2)
                value = threaded(value);
            break;
        case 'g':
            value = compare(value);
            break;
        }
    }
    return value;
}
