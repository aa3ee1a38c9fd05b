"""Parks a thread in each kind of Python call, and prints what `traceback` saw on the line that then
waits. The main thread ends by holding the GIL, or as its argument says."""
import asyncio
import ctypes
import json
import os
import queue
import sys
import threading
import traceback

reports = queue.Queue()
held = threading.Lock()
held.acquire()
libc = ctypes.PyDLL(None)  # Its calls keep the GIL.


def report():
    calls = [(call.name, call.filename, call.lineno) for call in traceback.extract_stack()[-2::-1]]
    reports.put({"name": threading.current_thread().name, "tid": threading.get_native_id(),
                 "calls": calls})
    return True


def park():
    held.acquire(report())


def recursion(depth=200):
    return recursion(depth - 1) if depth else park()


def generators():
    def inner():
        try:
            yield
        except KeyError:
            park()

    def outer():
        yield from inner()

    running = outer()
    next(running)
    running.throw(KeyError)


def coroutines():
    async def inner():
        await asyncio.sleep(0)
        park()

    async def outer():
        await inner()

    asyncio.run(outer())


def through_c():
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    def compare(left, right):
        return sorted([1, 2], key=lambda _: park())

    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


def constructor():
    """Once this call is warm, newer releases put a frame of their own under __init__."""
    class Thing:
        def __init__(self, waits):
            if waits:
                park()

    for count in range(100):
        Thing(count == 99)


def names():
    """Python stores a string in 1, 2 or 4 bytes a character. The table of lines is a long one."""
    source = ("def café():\n    函数()\n" "def 函数():\n" + 500 * "    x = len('')\n\n" + "    𠀀()\n"
              "def 𠀀():\n    park()\n" "café()\n")
    exec(compile(source, "/nowhere/данные 🐍.py", "exec"), {"park": park})


class Worker(threading.Thread):
    def run(self):
        vars(self)  # This moves the attributes into a dictionary.
        self.name = "renamed ✓"
        park()


def damage(function):
    """Points a code object's name at an object that is no string."""
    code = function.__code__
    words = (ctypes.c_size_t * 20).from_address(id(code))
    words[list(words).index(id(code.co_name))] = id(held)


def claim_version(version):
    runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    word = (ctypes.c_uint64.from_address(runtime + 8) if sys.version_info >= (3, 13)
            else ctypes.c_ulong.in_dll(ctypes.pythonapi, "Py_Version"))
    page = ctypes.addressof(word) & -os.sysconf("SC_PAGESIZE")
    assert libc.mprotect(ctypes.c_void_p(page), ctypes.c_size_t(1), 3) == 0
    word.value = version


def main(ending="wait"):
    scenes = [recursion, generators, coroutines, through_c, constructor, names]
    workers = [threading.Thread(target=scene, name=f"{scene.__name__} é") for scene in scenes]
    seen = []
    for worker in [*workers, Worker()]:
        worker.daemon = True
        worker.start()
        seen.append(reports.get())
    # A thread that has reported still needs the GIL to get to its lock.
    while any(sys._current_frames()[worker.ident].f_code is not park.__code__
              for worker in threading.enumerate() if worker is not threading.main_thread()):
        os.sched_yield()

    def tell(_):
        seen.append(reports.get())
        if ending == "damage":
            damage(constructor)
        if ending == "version":
            claim_version(0x036300F0)
        print(json.dumps(seen), flush=True)
        return 0

    (libc.strlen if ending == "crash" else libc.pause)(tell(report()))


main(*sys.argv[1:])
