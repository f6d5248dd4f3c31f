// Works on several goroutines for a moment, and prints what they found.
package main

import (
	"fmt"
	"syscall"
)

func used() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return usage.Utime.Nano() + usage.Stime.Nano()
}

var step = func(n int) int { return n + 1 }

func main() {
	results := make(chan int)
	for range 4 {
		go func() {
			n := 0
			for n == 0 || used() < 300e6 {
				for n = 0; n < 10000; {
					n = step(n)
				}
			}
			results <- n
		}()
	}
	fmt.Println(<-results + <-results + <-results + <-results)
}
