// Built together with gopher.go, makes its work call into C, and so links it dynamically.
package main

// #include <stdlib.h>
// static int next(int n) { free(malloc(n % 64)); return n + 1; }
import "C"

func init() {
	step = func(n int) int { return int(C.next(C.int(n))) }
}
