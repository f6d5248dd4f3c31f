// Counts what it allocates through each form of operator new, which an allocator may replace.

#include "truth.h"
#include <new>

#define MAKES(bytes, leaked, call)                                                                           \
    (claim("allocs", HERE, 1), claim("alloc-bytes", HERE, bytes), claim("leak-bytes", HERE, leaked), kept(call))

template <typename T> static T *kept(T *block) { return keep(block), block; }

struct alignas(128) Aligned {
    char bytes[256];
};

int main() {
    delete MAKES(8, 0, new long);
    delete[] MAKES(400, 0, new int[100]);
    delete MAKES(256, 0, new Aligned);
    delete[] MAKES(512, 0, new Aligned[2]);
    delete MAKES(8, 0, new (std::nothrow) long);
    MAKES(70, 70, new char[70]);
}
