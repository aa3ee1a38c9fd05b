// Faults in C, with unspool's callbacks installed. The test knows these lines by number.
package main

/*
#cgo pkg-config: unspool
#include <unspool.h>

int *volatile nowhere;
__attribute__((always_inline)) static inline void store(int value) { *nowhere = value; }
__attribute__((noinline)) int fill(int value) { store(value); return *nowhere; }
__attribute__((noinline)) int start(int value) { return fill(value) + 1; }
*/
import "C"
import "runtime"

func main() {
	runtime.SetCgoTraceback(0, C.unspool_cgo_traceback, C.unspool_cgo_context,
		C.unspool_cgo_symbolize)
	C.start(1)
}
