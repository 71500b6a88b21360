/* A library found by $ORIGIN reads in its constructor, and another comes by dlopen. */
#include "runtime/model/check.h"

#include <dlfcn.h>

extern long constructor_read;

int main(void)
{
    read_input();
    void *library = dlopen("libm.so.6", RTLD_NOW);
    double (*root)(double) = dlsym(library, "sqrt");
    CHECK(root && root(49) == 7 && !dlclose(library));
    SAY("%lx\n", constructor_read);
}
