/* Faults three calls deep, for a debugger to explain. */
int *volatile nowhere;

int __attribute__((noipa)) innermost(int value)
{
    if (value > 3)
        return *nowhere + value; /* the fault */
    return 0;
}

int __attribute__((noipa)) middle(int value)
{
    return innermost(value + 2) + 1;
}

int main(int argc, char **argv)
{
    (void)argv;
    return middle(argc + 4) + 1;
}
