// Go calls C, which calls Go. With unspool's callbacks, Go's own tracebacks show the C in between.
//
//	go build cgo_traceback.go
package main

/*
#cgo pkg-config: unspool
#include <unspool.h>

int visit(int);

static int visit_twice(int value) { return visit(value) + visit(value + 1); }
*/
import "C"

import (
	"runtime"
	"runtime/debug"
)

func init() {
	runtime.SetCgoTraceback(0, C.unspool_cgo_traceback, C.unspool_cgo_context,
		C.unspool_cgo_symbolize)
}

//export visit
func visit(value C.int) C.int {
	if value == 2 {
		debug.PrintStack()
	}
	return value
}

func main() {
	C.visit_twice(1)
}
