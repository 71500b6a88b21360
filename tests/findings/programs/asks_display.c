/* Asks the X server some questions, and one more beforehand unless its input is a dot. */
#include <X11/Xlib.h>
#include <stdio.h>

int main(void)
{
    Display *display = XOpenDisplay(NULL);
    int count;
    if (!display)
        return 1;
    if (getchar() != '.')
        XQueryColor(display, DefaultColormap(display, 0), &(XColor){0});
    XInternAtom(display, "FIRST", False);
    XQueryColor(display, DefaultColormap(display, 0), &(XColor){0});
    XGetInputFocus(display, &(Window){0}, &count);
    XQueryColor(display, DefaultColormap(display, 0), &(XColor){0});
    XSync(display, False);
    return 0;
}
