/* Planted fault: it divides by the width that a terminal reports. It rightly expects the same
 * answer each time, since no SIGWINCH comes. */
#include <stdlib.h>
#include <sys/ioctl.h>

int main(void)
{
    struct winsize size, again;
    if (ioctl(0, TIOCGWINSZ, &size) || ioctl(0, TIOCGWINSZ, &again))
        return 1;
    if (size.ws_row != again.ws_row)
        abort();
    return 40 / again.ws_col;
}
