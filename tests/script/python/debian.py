"""Debian's Python: a stripped program with the interpreter linked in, and its shared library."""
import json
import sys

from scenes import calls_of, check_all, check_process, embed, started, threads

check_all(sys.executable)
check_process(*embed("/usr", "%d.%d" % sys.version_info[:2]))

# In the child of a fork, 3.11 still has the parent's thread ID.
with started(sys.executable, "-c", """if True:
    import os, threading
    def child():
        print(os.getpid(), flush=True) or os.read(0, 1)
    os.wait() if os.fork() else child()""") as parent:
    thread, = threads(int(parent.first_line))
assert [name for name, *_ in calls_of(thread)][-2:] == ["child", "<module>"], thread
assert thread["script_name"] == "MainThread", thread

# Wherever a busy interpreter is caught, a frame that is shown is a true one.
with started(sys.executable, "-c", """if True:
    def leaf(n): return n
    def middle(): return sum(map(leaf, range(5)))
    print(flush=True)
    while True: middle()""", settle=False) as child:
    seen = {json.dumps(calls_of(threads(child.pid)[0])) for _ in range(50)}
chain = [["leaf", "<string>", 2], ["middle", "<string>", 3], ["<module>", "<string>", 5]]
true = {json.dumps(chain[start:]) for start in range(4)} | {json.dumps([["<module>", "<string>", 4]])}
assert seen <= true and json.dumps(chain[1:]) in seen, seen
