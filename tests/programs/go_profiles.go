// Writes Go's own CPU and heap profiles, with labels and an inlined function.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var sum uint64
var kept [][]byte

func mix(x uint64) uint64 { return x*x*6364136223846793005 + x/7 + 1 }

//go:noinline
func spin(microseconds int64) {
	var usage syscall.Rusage
	for start := int64(-1); ; {
		for i := 0; i < 1000000; i++ {
			sum = mix(sum)
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		now := usage.Utime.Nano() / 1000
		if start < 0 {
			start = now
		} else if now-start > microseconds {
			return
		}
	}
}

//go:noinline
func hoard() {
	for i := 0; i < 64; i++ {
		kept = append(kept, make([]byte, 65536))
	}
}

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.MemProfileRate = 1
	hoard()
	runtime.GC()
	pprof.WriteHeapProfile(create("heap.pb.gz"))
	runtime.MemProfileRate = 0
	pprof.StartCPUProfile(create("cpu.pb.gz"))
	for _, tenant := range []string{"small", "large", "large"} {
		pprof.Do(context.Background(), pprof.Labels("tenant", tenant),
			func(context.Context) { spin(120000) })
	}
	pprof.StopCPUProfile()
}
