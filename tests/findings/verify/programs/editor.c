/* Takes single keys from its terminal: q ends it, and r redraws the screen for ever. */
#include <termios.h>

#include "runtime/model/check.h"

int main(void)
{
    struct termios modes;
    CHECK(!tcgetattr(0, &modes));
    cfmakeraw(&modes);
    CHECK(!tcsetattr(0, TCSANOW, &modes));
    SAY("ready");
    for (char key; read(0, &key, 1) == 1 && key != 'q';)
        while (key == 'r')
            dprintf(1, "%8000s", "redrawn");
    return 0;
}
