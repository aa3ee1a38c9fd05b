/* What every view says of a profile: how much it holds, and how far it can be believed. */
#include "cli/report/views.h"

#include <inttypes.h>

static const char *plural(uint64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

/* A share is shown as none or as all only if it is. */
static double shown_percent(uint64_t part, uint64_t whole)
{
    const double least = 0.1, percent = 100.0 * (double)part / (double)whole;
    if (part > 0 && percent < least)
        return least;
    return part < whole && percent > 100 - least ? 100 - least : percent;
}

static void put_trust(FILE *out, const struct profile *profile, const char *prefix)
{
    const uint64_t *weights = profile->trust_weights;
    const uint64_t complete = weights[TRUST_PROVED] + weights[TRUST_INFERRED];
    const uint64_t all = complete + weights[TRUST_DOUBTFUL] + weights[TRUST_CUT];
    if (all == 0)
        return;
    fprintf(out,
            "%s%.1f%% of stacks are complete (%.1f%% proved, %.1f%% inferred), %.1f%% doubtful, "
            "%.1f%% cut",
            prefix, shown_percent(complete, all), shown_percent(weights[TRUST_PROVED], all),
            shown_percent(weights[TRUST_INFERRED], all),
            shown_percent(weights[TRUST_DOUBTFUL], all), shown_percent(weights[TRUST_CUT], all));
    for (int stop = 1; stop < STOP_REASONS; stop++) {
        if (profile->stop_weights[stop] == 0)
            continue;
        fprintf(out, "; %.1f%% stopped: ", shown_percent(profile->stop_weights[stop], all));
        if (-stop == UNSPOOL_ERROR_TRUNCATED)
            fprintf(out, "deeper than %d frames", UNSPOOL_TRACE_FRAMES_MAX);
        else
            fputs(unspool_stop_text(-stop), out);
    }
    fputc('\n', out);
}

static void put_totals(FILE *out, const struct profile *profile, const char *prefix)
{
    fprintf(out, "%s%" PRIu64 " sample%s, ", prefix, profile->samples,
            plural(profile->samples, "s"));
    if (profile->clock == UNSPOOL_CLOCK_EVENTS)
        fprintf(out, "%" PRIu64 " event%s", profile->weight, plural(profile->weight, "s"));
    else
        fprintf(out, "%.3f s of %s time", (double)profile->weight / 1e9,
                profile->clock == UNSPOOL_CLOCK_CPU ? "CPU" : "wall");
    fprintf(out, ", %u thread%s in %u process%s\n", profile->thread_count,
            plural(profile->thread_count, "s"), profile->process_count,
            plural(profile->process_count, "es"));
}

void view_summary(FILE *out, const struct profile *profile, const char *prefix)
{
    const unspool_log_status *status = &profile->status;
    const struct filter *filter = &profile->filter;
    if (profile->samples > 0)
        put_totals(out, profile, prefix);
    else if (filter->pid || filter->tid || filter->thread_name)
        fprintf(out, "%sno samples are of that process or thread\n", prefix);
    else
        fprintf(out, "%sno samples, and %" PRIu64 " other event%s\n", prefix, profile->other_events,
                plural(profile->other_events, "s"));
    put_trust(out, profile, prefix);
    for (size_t i = 0; i < profile->notes.count; i++)
        fprintf(out, "%s%s\n", prefix, profile->notes.items[i]);
    if (!status->ended)
        fprintf(out, "%sthe log was cut short, and is read up to its last whole block\n", prefix);
    if (status->skipped > 0)
        fprintf(out, "%s%" PRIu64 " byte%s in no whole block passed over\n", prefix,
                status->skipped, plural(status->skipped, "s"));
    if (status->dropped > 0)
        fprintf(out, "%s%" PRIu64 " event%s dropped while logging\n", prefix, status->dropped,
                plural(status->dropped, "s"));
    if (profile->lost_weight > 0)
        fprintf(out, "%s%.2f%% of stacks have frames that the log lacks, shown as [lost]\n", prefix,
                profile_percent(profile, profile->lost_weight));
}
