/* Decodes Punycode. The names are those of RFC 3492, section 6. */
#include "demangle/punycode.h"

enum {
    BASE = 36,
    T_MIN = 1,
    T_MAX = 26,
    SKEW = 38,
    DAMP = 700,
    INITIAL_BIAS = 72,
    INITIAL_N = 128,
};

static uint32_t bias_adapt(uint32_t delta, uint32_t count, bool is_first)
{
    delta /= is_first ? DAMP : 2;
    delta += delta / count;
    uint32_t k = 0;
    for (; delta > (BASE - T_MIN) * T_MAX / 2; k += BASE)
        delta /= BASE - T_MIN;
    return k + (BASE - T_MIN + 1) * delta / (delta + SKEW);
}

/* Reads one variable-length integer. Returns false if it is cut short or too large. */
static bool delta_read(const char **at, const char *end, uint32_t bias, uint32_t *delta)
{
    uint64_t sum = 0, weight = 1;
    for (uint32_t k = BASE; *at < end && (is_lower(**at) || is_digit(**at)); k += BASE) {
        char character = *(*at)++;
        uint32_t digit = (uint32_t)(is_lower(character) ? character - 'a' : character - '0' + 26);
        sum += digit * weight;
        if (sum > INT32_MAX)
            return false;
        uint32_t threshold = k <= bias ? T_MIN : k >= bias + T_MAX ? T_MAX : k - bias;
        if (digit < threshold) {
            *delta = (uint32_t)sum;
            return true;
        }
        weight *= BASE - threshold;
    }
    return false;
}

/* Returns the number of code points, or 0 if the text is invalid or has too many. */
static uint32_t decode(const char *at, const char *end, uint32_t points[PUNYCODE_LENGTH_MAX])
{
    const char *deltas = end;
    while (deltas > at && deltas[-1] != '_')
        deltas--;
    if (deltas - at > PUNYCODE_LENGTH_MAX)
        return 0;
    uint32_t count = 0;
    while (at + 1 < deltas)
        points[count++] = (uint8_t)*at++;

    uint32_t n = INITIAL_N, bias = INITIAL_BIAS, index = 0;
    for (at = deltas; at < end; index++) {
        bool is_first = at == deltas;
        uint32_t delta;
        if (count == PUNYCODE_LENGTH_MAX || !delta_read(&at, end, bias, &delta))
            return 0;
        bias = bias_adapt(delta, ++count, is_first);
        n += (index + delta) / count;
        index = (index + delta) % count;
        if (!is_printable_code_point(n))
            return 0;
        memmove(points + index + 1, points + index, (count - 1 - index) * sizeof *points);
        points[index] = n;
    }
    return count;
}

void punycode_print(struct demangle_job *job, const char *start, const char *end)
{
    uint32_t points[PUNYCODE_LENGTH_MAX];
    uint32_t count = decode(start, end, points);
    job->failed |= count == 0;
    for (uint32_t i = 0; i < count; i++)
        job_say_utf8(job, points[i]);
}
