/* Takes single keys. q ends it, r redraws the screen for ever, m gives the rest of the line to a
 * shell command, and o opens the file that `notes` names. */
#include <termios.h>

#include "runtime/model/check.h"

int main(void)
{
    struct termios modes;
    char text[256] = "", line[256] = "", command[512];
    CHECK(read(open("notes", O_RDONLY), text, sizeof text - 1) > 0);
    if (!tcgetattr(0, &modes))
        cfmakeraw(&modes), tcsetattr(0, TCSANOW, &modes);
    SAY("ready");
    for (int key; (key = getchar()) != EOF && key != 'q';) {
        while (key == 'r')
            dprintf(1, "%8000s", "redrawn");
        if (key == 'm' && fgets(line, sizeof line, stdin))
            sprintf(command, "echo %s", line), CHECK(system(command) >= 0);
        if (key == 'o')
            close(open(text, O_RDONLY));
    }
    return 0;
}
