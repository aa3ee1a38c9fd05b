/* The protocol of src/jit/registry.c and skip_list.c, src/space/code.c and src/os/sync/grace_period*.c, for spin.
 *
 * A writer adds a record, removes and frees it, and does it all again at the same address. The
 * record has two levels, and lies before one that stays. A reader walks twice, through either. The
 * cache is one entry that is read and written whole, as cache.pml shows that it may be. A signal
 * handler interrupts the reader or, with IN_WRITER, the writer, walks too, and may never return.
 *
 * Each of these takes out one protective step, and spin must then find an error:
 *   NO_GRACE           removal frees without waiting
 *   ONE_PHASE          it waits for only one of the two counts
 *   LATE_PIN           a reader searches before it pins
 *   NO_SIGNAL_MASK     signals stay open while a reader is pinned
 *   NO_INVALIDATE      removal leaves the cache alone
 *   EARLY_INVALIDATE   it invalidates before it unlinks
 *   LATE_GENERATION    a miss reads the clock after the record
 *   TOP_DOWN           a record is linked from its top level down
 *   CLEAR_LINKS        an unlinked record loses its own links
 */

/* The nodes. Those between HEAD and STEADY are the record's two lives. */
#define HEAD 0
#define STEADY 3
#define NONE 4
#define LINK(node, level) links[2 * (node) + (level)]

byte links[8] = NONE;
bool freed[4];
byte readers[2];
bit phase;
byte generation = 1, range_floor;
byte cached, cached_generation;

/* For the checks alone. */
byte removed; /* The last life whose removal has returned. */
bool masked, in_handler, handler_done, reader_done, writer_done;

#ifdef IN_WRITER
#define READER_RUNS true
#define WRITER_RUNS !in_handler
#else
#define READER_RUNS !in_handler
#define WRITER_RUNS true
#endif

/* Finds the last node at or before `target`, which is STEADY or the record's address. */
inline search()
{
    atomic { node = HEAD; level = 1 };
    do
    :: atomic {
        assert(!freed[node]);
        if
        :: LINK(node, level) <= target -> node = LINK(node, level)
        :: LINK(node, level) > target && level == 1 -> level = 0
        :: else -> break
        fi
    }
    od
}

inline walk()
{
    atomic {
        if
        :: target = STEADY
        :: target = STEADY - 1
        fi;
        if
        :: target != STEADY && cached && cached_generation >= range_floor ->
            assert(cached > removed);
            target = 0
        :: else -> mine = generation
        fi
    };
    if
    :: target == 0
    :: else ->
#ifdef LATE_PIN
        search();
#endif
        atomic {
#if !defined(NO_SIGNAL_MASK) && !defined(IN_WRITER)
            masked = true;
#endif
            pin = phase
        };
        readers[pin]++;
#ifndef LATE_PIN
        search();
#endif
        assert(!freed[node] && (target != STEADY || node == STEADY));
        atomic { readers[pin]--; masked = false };
#ifdef LATE_GENERATION
        mine = generation;
#endif
        atomic {
            if
            :: node != HEAD && node != STEADY -> cached = node; cached_generation = mine
            :: else
            fi;
            target = 0; mine = 0; node = 0; pin = 0 /* Fewer distinct states. */
        }
    fi
}

inline link_level(level)
{
    LINK(life, level) = LINK(HEAD, level);
    LINK(HEAD, level) = life
}

inline invalidate()
{
    generation++;
    range_floor = generation
}

inline remove()
{
#ifdef EARLY_INVALIDATE
    invalidate();
#endif
    LINK(HEAD, 1) = LINK(life, 1);
    LINK(HEAD, 0) = LINK(life, 0);
#ifdef CLEAR_LINKS
    LINK(life, 0) = NONE;
#endif
#if !defined(NO_INVALIDATE) && !defined(EARLY_INVALIDATE)
    invalidate();
#endif
#ifndef NO_GRACE
    phase = 1;
    readers[0] == 0;
    phase = 0;
#ifndef ONE_PHASE
    readers[1] == 0;
#endif
#endif
    atomic { freed[life] = true; removed = life }
}

proctype writer() provided (WRITER_RUNS)
{
    byte life;
    for (life : 1 .. 2) {
#ifdef TOP_DOWN
        link_level(1);
        link_level(0);
#else
        link_level(0);
        link_level(1);
#endif
        remove()
    };
    writer_done = true
}

proctype reader() provided (READER_RUNS)
{
    byte target, node, mine;
    bit level, pin;
    walk();
    walk();
    reader_done = true
}

proctype handler()
{
    byte target, node, mine;
    bit level, pin;
    atomic { !masked -> in_handler = true };
    walk();
    atomic {
        handler_done = true;
        if
        :: in_handler = false
        :: skip /* It leaves by longjmp. */
        fi
    }
}

init
{
    atomic { LINK(HEAD, 0) = STEADY; run writer(); run reader(); run handler() };
    /* Once nothing can move, only a thread that its handler abandoned may be unfinished. */
    timeout;
    assert(handler_done && (reader_done || !(READER_RUNS)) && (writer_done || !(WRITER_RUNS)))
}
