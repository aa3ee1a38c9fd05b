/* The protocol of src/cache/table.h, table.c, cache.c and resize.c, for spin.
 *
 * The table is one entry, which two keys fight over: the worst case of any size, and of two sizes
 * that share memory. Two threads miss, and a signal handler interrupts the first anywhere to miss
 * too. It may never return, which leaves a writer halted wherever it was. Meanwhile the unwind
 * tables change and the cache is flushed or, with RESIZE, flushed and discarded. A reader must never
 * get a torn value, another key's, or one from before a flush that ended before it began. Spin runs
 * the steps in order, so the acquires and releases that keep them so are not checked here.
 *
 * Each of these takes out one protective step, and spin must then find an error:
 *   NO_LOCK           a writer does not mark the entry while it writes
 *   WAIT_FOR_LOCK     a writer waits for another instead of giving up
 *   NO_RECHECK        a reader does not read the stamp again
 *   NO_COUNT          two writes in one generation leave the same stamp
 *   NO_CAP            the count may carry into the next generation
 *   LATE_GENERATION   a miss reads the clock after the tables
 *   NO_WRITER_COUNT   a discard does not look for writers
 *   NO_DISCARDER      a writer does not look for a discard
 *   NO_FLOOR_CHECK    a value from before a discard is stored after it
 * With HALVES the reader takes the stamp in two loads, as a 32-bit host does:
 *   NO_LOW_CHECK      it accepts a low half that an empty or locked entry could have
 *   NO_HIGH_RECHECK   it reads only the low half again
 */

#define LOCKED 1
#define STEP 2 /* GENERATION_STEP. The first generation is also STAMP_LIVE. */
#define HALF 4 /* The low half wraps at this. */
#ifdef HALVES
#define FIRST (HALF + STEP)
#else
#define FIRST STEP
#endif
#define VALUE(key, version) (4 * (key) + (version))

byte stamp, entry_key, first, second; /* The key and the first word change as one, to save states. */
byte generation = FIRST;
byte floor = FIRST;
byte writers;
bool discarder;
byte version = 1; /* Of the unwind tables. */

/* For the checks alone. */
byte oldest_allowed = 1;
bool in_handler, handler_done, controller_done, reader_done;

inline write_entry(wanted)
{
#ifdef WAIT_FOR_LOCK
    atomic { stamp != LOCKED -> old = stamp };
#else
    old = stamp;
#endif
    atomic {
#ifdef NO_COUNT
        new = (old < mine -> mine : old);
#else
        new = (old < mine -> mine : old + 1);
#endif
#ifdef NO_CAP
        go = old != LOCKED && stamp == old;
#else
        go = old != LOCKED && new - mine < STEP && stamp == old;
#endif
#ifndef NO_LOCK
        stamp = (go -> LOCKED : stamp);
#endif
        old = 0
    };
    if
    :: atomic { go -> entry_key = wanted; first = value }; second = value; stamp = new
    :: else
    fi
}

inline put(stored)
{
    if
#ifdef NO_FLOOR_CHECK
    :: write_entry(stored)
#else
    :: mine < floor
    :: else -> write_entry(stored)
#endif
    fi
}

/* For fewer distinct states. */
inline forget()
{
    mine = 0; value = 0; new = 0; go = false
}

inline miss(key)
{
#ifndef LATE_GENERATION
    mine = generation;
#endif
    value = VALUE(key, version);
#ifdef LATE_GENERATION
    mine = generation;
#endif
#ifdef RESIZE
    writers++;
    if
#ifdef NO_DISCARDER
    :: put(key)
#else
    :: discarder
    :: else -> put(key)
#endif
    fi;
    atomic { writers--; forget() }
#else
    put(key);
    atomic { forget() }
#endif
}

active proctype interrupted() provided (!in_handler)
{
    byte mine, value, old, new;
    bool go;
    miss(1)
}

active proctype other()
{
    byte mine, value, old, new;
    bool go;
    miss(1)
}

active proctype handler()
{
    byte mine, value, old, new;
    bool go;
    in_handler = true;
    miss(2);
    atomic {
        handler_done = true;
        if
        :: in_handler = false
        :: skip /* It leaves by longjmp. */
        fi
    }
}

active proctype reader()
{
    byte allowed, my_floor, seen, my_first, my_second;
    bool is_same;
    atomic { allowed = oldest_allowed; my_floor = floor };
#ifdef HALVES
    seen = stamp / HALF * HALF;
    seen = seen + stamp % HALF;
#else
    seen = stamp;
#endif
    if
#if defined HALVES && !defined NO_LOW_CHECK
    :: atomic { seen >= my_floor && seen % HALF > LOCKED && entry_key == 1 -> my_first = first };
#else
    :: atomic { seen >= my_floor && entry_key == 1 -> my_first = first };
#endif
        my_second = second;
#ifdef HALVES
        is_same = stamp % HALF == seen % HALF;
#ifndef NO_HIGH_RECHECK
        is_same = is_same && stamp / HALF == seen / HALF;
#endif
#elif defined NO_RECHECK
        is_same = true;
#else
        is_same = stamp == seen;
#endif
        atomic {
            assert(!is_same || my_first == my_second);
            assert(!is_same || (my_first >= VALUE(1, allowed) && my_first <= VALUE(1, version)));
            is_same = false
        }
    :: else
    fi;
    atomic { reader_done = true; allowed = 0; my_floor = 0; seen = 0; my_first = 0; my_second = 0 }
}

active proctype controller()
{
    bool may_discard;
    version++;
#ifdef RESIZE
    discarder = true;
#ifdef NO_WRITER_COUNT
    may_discard = true;
#else
    may_discard = writers == 0;
#endif
#endif
    if
    :: generation = generation + STEP
#ifdef HALVES
    :: generation = generation + HALF /* Misses have moved the clock on, and the low half wraps. */
#endif
    fi;
    floor = generation;
    if
    :: atomic { may_discard -> stamp = 0; entry_key = 0; first = 0; second = 0 }
    :: else
    fi;
    atomic { discarder = false; oldest_allowed = version; controller_done = true }
}

/* Once nothing can move, those that depend on nobody must have got to their ends. */
active proctype watchdog()
{
    timeout;
    assert(handler_done && controller_done && reader_done)
}
