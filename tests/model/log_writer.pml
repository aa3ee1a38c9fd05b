/* The protocol of src/trace/log/writer.c and stack.c, for spin.
 *
 * Two threads log an event each, and the log is stopped at any moment. With HANDLER, a signal
 * handler interrupts the first thread anywhere to log a third, and may never return to it. With
 * RESTART, a second log starts and stops. The two together take a minute, so the test tries each
 * alone. Any writer may halt for good in the middle of its event. Every event refers to one frame,
 * which whoever finds it missing logs first.
 *
 * With JUMP as well, the handler jumps into the first thread instead, which abandons its event
 * and logs one more. The abandoned frame may or may not have been overwritten by then.
 *
 * Each of these takes out one protective step, and spin must then find an error:
 *   NO_CLAIM          a buffer is claimed by a load and a store
 *   WAIT_FOR_BUFFER   a writer waits for a busy buffer instead of trying the next
 *   EARLY_SESSION     the session is read before the claim
 *   NO_RESET          a buffer keeps what an earlier session left in it
 *   NO_GATE           a buffer is written out without taking its gate
 *   NO_SIGNAL_MASK    signals stay open while a buffer is written out
 *   NO_RESCUE         stopping passes over busy buffers
 *   NO_COMMIT         a frame is marked as logged before it is published
 *   NO_RECHECK        a writer trusts a mark without checking that its log is still open
 *   NO_COUNT          an event that finds no buffer is not counted
 *   NO_PROOF          a thread takes back its claim although the frame that made it is intact
 *   NO_MASKED_CLAIM   a thread's second claim leaves signals open
 */

#define BUFFERS 2
#define TAKEN 8
#define FRAME 8 /* Events are the bits 1, 2 and 4, so that a set of them is a byte. */
#define FULL(set) ((set) & 7) /* A buffer has room for one event, and for the frame. */

#define MASKED 3 /* A holder that has blocked signals. The others are the threads, 1 and 2. */
#define THREAD (id == 2 -> 2 : 1)

byte busy[BUFFERS];      /* The holder. */
byte published[BUFFERS]; /* With `busy`, the state word. */
byte bytes[BUFFERS];     /* What is really in the buffer, published or not. */
byte holds[BUFFERS];     /* The session whose events those are. */
byte gate[BUFFERS] = 1;
byte session = 1;
byte marked;             /* The sessions that the table of logged frames has the frame for. */

bool has_token;          /* The first thread has a claim with signals open, or had one. */
bool token_intact;

byte file[3];            /* By session. */
byte sink = 1;           /* The file that a write goes to, or 0 if none is open. */
byte dropped;

/* For the checks alone. */
byte accepted[3];        /* Events that were finished while that session was still open. */
byte begun[3];
bool in_handler;
bool masked;
bool handler_done;
bool controller_done;

inline append(set)
{
    assert(sink != 0);
    assert((file[sink] & (set) & 7) == 0);         /* No event is written twice, */
    assert(((set) & 7 & ~begun[sink]) == 0);       /* nor into another session's log. */
    file[sink] = file[sink] | (set)
}

inline claim()
{
#ifdef NO_CLAIM
    if
    :: atomic { !busy[b] -> mine = published[b] }; busy[b] = holder; got = true
    :: else
    fi
#else
    atomic {
        if
        :: !busy[b] -> busy[b] = holder; mine = published[b]; got = true
#ifndef WAIT_FOR_BUFFER
        :: else
#endif
        fi
    }
#endif
}

inline drain()
{
#ifndef NO_SIGNAL_MASK
    masked = masked || id == 1;
#endif
    if
#ifdef NO_GATE
    :: true ->
#else
    :: atomic { gate[b] == s -> gate[b] = s | TAKEN };
#endif
        d_step { append(bytes[b] & mine) };
        atomic { mine = 0; bytes[b] = 0; published[b] = 0 };
#ifndef NO_GATE
        gate[b] = s
    :: else -> got = false
#endif
    fi;
    masked = masked && (id != 1 || holder == MASKED)
}

/* Storing at the writer's own idea of the length overwrites whatever else is there. */
inline put(what)
{
    atomic { mine = mine | what; bytes[b] = mine }
}

inline may_stop()
{
    if
    :: goto halted
    :: skip
    fi
}

/* Only the first thread meets its own claims. Under a mask none of its other code runs, so each
 * branch is one step. */
inline guard()
{
    atomic {
        if
#ifndef NO_MASKED_CLAIM
        :: THREAD == 1 && has_token ->
            holder = MASKED;
            masked = true;
            if
#ifdef NO_PROOF
            :: true ->
#else
            :: token_intact
            :: !token_intact ->
#endif
                busy[0] = (busy[0] == 1 -> 0 : busy[0]);
                busy[1] = (busy[1] == 1 -> 0 : busy[1]);
                has_token = false
            fi
#endif
        :: else ->
            holder = THREAD;
            has_token = has_token || THREAD == 1;
            token_intact = token_intact || THREAD == 1
        fi
    }
}

inline log_event()
{
    guard();
#ifdef EARLY_SESSION
    s = session;
#endif
    do
    :: b < BUFFERS && !got -> claim(); b = (got -> b : b + 1)
    :: else -> break
    od;
    if
    :: !got ->
        atomic {
#ifndef NO_COUNT
            dropped = dropped | id;
#endif
            accepted[session] = accepted[session] | id
        };
        goto unguard
    :: else
    fi;
#ifdef EARLY_SESSION
    begun[s] = begun[s] | id;
#else
    atomic { s = session; begun[s] = begun[s] | id };
#endif
    if
    :: s == 0 -> goto release
    :: else
    fi;
    if
    :: holds[b] != s ->
#ifndef NO_RESET
        atomic { mine = 0; published[b] = 0 };
#endif
        holds[b] = s
    :: else
    fi;
    if
    :: FULL(mine) ->
        drain();
        if
        :: !got -> goto release
        :: else
        fi
    :: else
    fi;
    if
    :: !(marked & s) ->
        put(FRAME);
#ifndef NO_COMMIT
        published[b] = mine;
#endif
        marked = marked | s
    :: else
    fi;
#ifndef NO_RECHECK
    if
    :: session != s -> goto release
    :: else
    fi;
#endif
    put(id);
    may_stop();
release:
    atomic {
        assert(busy[b] == holder); /* Nobody has taken it away. */
        published[b] = mine;
        busy[b] = 0;
        accepted[s] = accepted[s] | (session == s -> mine & id : 0)
    };
unguard:
    atomic {
        masked = masked && holder != MASKED;
        has_token = has_token && holder != 1
    };
halted:
    atomic { holder = 0; b = 0; s = 0; mine = 0; got = false } /* Fewer distinct states. */
}

inline stop_log()
{
    atomic { ending = session; session = 0; i = 0 };
    do
    :: i < BUFFERS ->
        atomic { !(gate[i] & TAKEN) -> gate[i] = 0 }; /* The one wait, for a write to the file. */
        if
#ifdef NO_RESCUE
        :: holds[i] == ending && !busy[i] ->
#else
        :: holds[i] == ending ->
#endif
            view = published[i];
            d_step { append(bytes[i] & view); view = 0 }
        :: else
        fi;
        i++
    :: else -> break
    od;
    atomic {
        sink = 0;
        /* Each finished event is in the log or counted, and the log has the frame if it needs it. */
        assert((accepted[ending] & ~file[ending] & ~dropped) == 0);
        assert(!FULL(file[ending]) || (file[ending] & FRAME))
    }
}

/* The thread that gets the signal stands still until its handler returns, if it ever does. */
active proctype interrupted() provided (!in_handler)
{
    byte id = 1, holder, b, s, mine;
    bool got;
    log_event()
}

active proctype other()
{
    byte id = 2, holder, b, s, mine;
    bool got;
    log_event()
}

#ifdef HANDLER
active proctype handler()
{
    byte id = 4, holder, b, s, mine;
    bool got;
    atomic { !masked -> in_handler = true };
#ifdef JUMP
    /* The interrupted code never runs again, and this stands for what follows the jump. */
    if
    :: token_intact = false
    :: skip
    fi;
    log_event();
#else
    log_event();
    if
    :: in_handler = false
    :: skip /* It waits for the process to exit. */
    fi;
#endif
    assert(busy[0] != 1 || busy[1] != 1); /* A thread can abandon only one buffer. */
    handler_done = true
}
#endif

active proctype controller()
{
    byte ending, i, view;
    stop_log();
#ifdef RESTART
    sink = 2;
    gate[0] = 2;
    gate[1] = 2;
    session = 2;
    stop_log();
#endif
    controller_done = true
}

/* Once nothing can move, those that depend on nobody must have got to their ends. */
active proctype watchdog()
{
    timeout;
#ifdef HANDLER
    assert(handler_done);
#endif
    assert(controller_done)
}
