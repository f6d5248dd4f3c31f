// Writes a CPU profile and a heap profile of itself.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte

//go:noinline
func heavy(seed int) int {
	for i := range 400_000_000 { seed = seed*31 + i }
	return seed
}

func main() {
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	heavy(1)
	pprof.StopCPUProfile()
	for range 20 {
		kept = append(kept, make([]byte, 1<<20))
	}
	runtime.GC()
	heap, _ := os.Create("heap.pprof")
	pprof.WriteHeapProfile(heap)
}
