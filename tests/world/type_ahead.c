/* Takes two keys. With "asks" it asks for the second until it has come, and otherwise only after
 * a first key that is not 'a'. It says whether the second was there at once. */
#include <stdbool.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "runtime/model/check.h"

static int waiting(void)
{
    int count;
    CHECK(!ioctl(0, FIONREAD, &count));
    return count;
}

int main(int count, char **arguments)
{
    struct termios modes;
    char keys[8];
    if (!tcgetattr(0, &modes))
        cfmakeraw(&modes), tcsetattr(0, TCSANOW, &modes);
    SAY("ready");
    CHECK(read(0, keys, sizeof keys) == 1);
    bool asks = !strcmp(arguments[count - 1], "asks") || *keys != 'a';
    SAY("%s", asks && waiting() ? "typed ahead" : "not yet");
    usleep(2000);
    while (asks && !waiting())
        ;
    CHECK(read(0, keys, sizeof keys) == 1);
    return 0;
}
