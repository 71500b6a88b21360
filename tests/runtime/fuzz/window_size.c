/* Planted fault: it divides by the width that a terminal reports. */
#include <fcntl.h>
#include <sys/ioctl.h>

int main(void)
{
    struct winsize size = {.ws_row = 24, .ws_col = 80};
    int terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY);
    if (ioctl(terminal, TIOCSWINSZ, &size) || ioctl(terminal, TIOCGWINSZ, &size))
        return 1;
    return 40 / size.ws_col;
}
