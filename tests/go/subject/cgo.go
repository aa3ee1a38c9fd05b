package main

// void wait_in_c(int), call_back(int), start_thread(void), fault_in_c(int), spin_in_c(void);
import "C"

func init() {
	scenes["cgo"] = inC
	scenes["callback"] = nested
	scenes["signal"] = signalled
	scenes["thread"] = func() { C.start_thread() }
	chores = append(chores, func(int) { C.spin_in_c() })
}

//go:noinline
func inC() { C.wait_in_c(C.int(report("cgo"))) }

//go:noinline
func signalled() { C.fault_in_c(C.int(report("signal"))) }

//go:noinline
func nested() { C.call_back(2) }

//export calledBack
func calledBack(depth C.int) {
	switch {
	case depth < 0:
		wait(report("thread"))
	case depth == 0:
		C.wait_in_c(C.int(report("callback")))
	default:
		C.call_back(depth - 1)
	}
}
