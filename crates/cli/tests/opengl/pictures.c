/* Preloaded, it prints a hash of each picture that Mesa's CPU driver sends to a window. */
#include <X11/Xlib.h>
#include <stdio.h>

int XPutImage(Display *display, Drawable window, GC context, XImage *image, int from_x, int from_y, int x, int y,
              unsigned width, unsigned height) {
    unsigned hash = 0;
    for (unsigned row = 0; row < height; row++)
        for (unsigned byte = 0; byte < 4 * width; byte++) hash = hash * 31 + image->data[row * image->bytes_per_line + byte];
    printf("picture %08x\n", hash);
    return 0;
}
