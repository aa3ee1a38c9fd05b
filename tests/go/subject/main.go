// A program whose threads wait in each of the places that a walk must get out of. Each first prints
// what runtime.Callers sees, on the line that then waits.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"
)

//go:linkname systemstack runtime.systemstack
func systemstack(func())

var scenes = map[string]func(){
	"inlined":     inlined,
	"panic":       faults,
	"systemstack": onSystemStack,
}

var reports = make(chan string)

//go:noinline
func report(scene string) int {
	pcs := make([]uintptr, 100)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	text := scene + "\t" + strconv.Itoa(syscall.Gettid())
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		text += "\t" + frame.Function + " " + frame.File + " " + strconv.Itoa(frame.Line)
	}
	reports <- text
	return 0
}

//go:noinline
func wait(int) {
	for {
		syscall.Syscall6(syscall.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
	}
}

func innermost() { middle() }
func between()   { innermost() }

//go:noinline
func middle() { wait(report("inlined")) }

//go:noinline
func inlined() { between() }

var nowhere *int
var sink int

//go:noinline
func leaf() {
	sink++
	*nowhere = 1
}

//go:noinline
func faults() {
	defer func() { wait(report("panic")) }()
	leaf()
}

//go:noinline
func waitRaw() {
	for {
		syscall.RawSyscall6(syscall.SYS_PPOLL, 0, 0, 0, 0, 0, 0)
	}
}

func switchTo(_ int, function func()) { systemstack(function) }

//go:noinline
func onSystemStack() { switchTo(report("systemstack"), waitRaw) }

//go:noinline
func grow(depth int) int {
	var local [64]int
	local[depth%64] = depth
	if depth == 0 {
		return int(time.Now().UnixNano())
	}
	return grow(depth-1) + local[sink%64&63]
}

var kept [1024][]byte
var chores = []func(int){
	func(int) {
		done := make(chan int)
		go func() { done <- grow(100) }()
		<-done
	},
	func(i int) { kept[i%len(kept)] = make([]byte, 1+i%5000) },
	func(int) { time.Now() },
}

// Keeps the scheduler, the collector, the vDSO and the growing of stacks busy.
func work(seconds int) {
	os.Stdout.WriteString("ready\n")
	end := time.Now().Add(time.Duration(seconds) * time.Second)
	for i := 0; time.Now().Before(end); i++ {
		for _, chore := range chores {
			chore(i)
		}
	}
}

func main() {
	if len(os.Args) > 1 {
		seconds, _ := strconv.Atoi(os.Args[1])
		work(seconds)
		return
	}
	runtime.GOMAXPROCS(4)
	text := ""
	for _, scene := range scenes {
		go func(scene func()) {
			runtime.LockOSThread()
			scene()
		}(scene)
		text += <-reports + "\v"
	}
	// SIGQUIT gets its default action back, which dumps core with every thread where it is.
	var action [8]uint64
	syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(syscall.SIGQUIT),
		uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
	os.Stdout.WriteString(text + "\n")
	wait(0)
}
