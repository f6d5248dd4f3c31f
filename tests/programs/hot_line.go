// Spends its time on one line from two call sites while Go's own profiler watches, then sleeps and writes.
package main

import (
	"os"
	"runtime/pprof"
	"syscall"
	"time"
)

//go:noinline
func spin(steps int) (sum uint64) {
again:
	if sum, steps = sum*sum+uint64(steps), steps-1; steps > 0 { // @hot
		goto again
	}
	return
}

func used() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	profile, _ := os.Create("go.pprof")
	pprof.StartCPUProfile(profile)
	for used() < 2*time.Second {
		spin(1_000_000) // @site
		spin(3_000_000) // @site
	}
	pprof.StopCPUProfile()
	syscall.Nanosleep(&syscall.Timespec{Nsec: 600e6}, nil) // @sleep
	os.WriteFile("written", make([]byte, 12345), 0o666)    // @write
}
