// A library for LD_PRELOAD whose effect shows in what host.c prints.

int nice(int increment) { return 1234; }
