// A library for programs to load as they run.
#include <string.h>

int measure(const char *text) { return strlen(text); }
