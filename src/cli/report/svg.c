/* The flame graph: one SVG file that needs nothing else. Each box is an <svg> of its own, placed in
 * percent, so that it clips its name and follows the window's width even with no script. */
#include "cli/cli.h"
#include "cli/draft.h"
#include "cli/report/profile.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW_HEIGHT = 17,
    TOP_MARGIN = 52,
    BOTTOM_MARGIN = 30,
    /* A box under this part of the whole is left out, which bounds the boxes in a row. */
    NARROWEST_SHARE = 10000
};

static const char style[] =
    "<style>\n"
    "text { font: 12px system-ui, sans-serif; fill: #222; pointer-events: none }\n"
    "#heading { font-size: 15px; font-weight: 600 }\n"
    "#summary { fill: #666 }\n"
    ".box { cursor: pointer }\n"
    ".box rect { stroke: #fff; stroke-width: 1 }\n"
    ".box:hover rect { stroke: #000; stroke-width: 2 }\n"
    ".outer { opacity: .55 }\n"
    ".found rect { fill: #d58cf0 }\n"
    "</style>\n";

/* It takes every name from the document as text, and holds none itself. */
static const char script[] =
    "<script><![CDATA[\n"
    "const details = document.getElementById('details');\n"
    "const boxes = Array.from(document.querySelectorAll('.box'), node => ({\n"
    "  node, start: +node.dataset.start, size: +node.dataset.size,\n"
    "  y: +node.getAttribute('y'), name: node.querySelector('text').textContent}));\n"
    "function zoom(to) {\n"
    "  for (const box of boxes) {\n"
    "    const start = Math.max(box.start, to.start);\n"
    "    const size = Math.min(box.start + box.size, to.start + to.size) - start;\n"
    "    box.node.style.display = size > 0 ? '' : 'none';\n"
    "    if (size <= 0) continue;\n"
    "    box.node.classList.toggle('outer', box.y > to.y);\n"
    "    box.node.setAttribute('x', 100 * (start - to.start) / to.size + '%');\n"
    "    box.node.setAttribute('width', 100 * size / to.size + '%');\n"
    "  }\n"
    "}\n"
    "function search(text) {\n"
    "  let end = 0, sum = 0;\n"
    "  for (const box of boxes) {\n"
    "    const found = Boolean(text) && box.name.includes(text);\n"
    "    box.node.classList.toggle('found', found);\n"
    "    if (found && box.start >= end) { end = box.start + box.size; sum += box.size; }\n"
    "  }\n"
    "  details.textContent = text ? (100 * sum / boxes[0].size).toFixed(2) + '% found' : '';\n"
    "}\n"
    "for (const box of boxes) {\n"
    "  box.node.addEventListener('click', () => zoom(box));\n"
    "  box.node.addEventListener('mouseover', () => {\n"
    "    details.textContent = box.node.querySelector('title').textContent;\n"
    "  });\n"
    "}\n"
    "addEventListener('keydown', event => {\n"
    "  if (event.key == 'Escape') { zoom(boxes[0]); search(''); }\n"
    "  if (event.key == '/') { event.preventDefault(); search(prompt('Find a name')); }\n"
    "});\n"
    "]]></script>\n";

struct graph {
    FILE *out;
    const struct profile *profile;
    uint32_t depth;    /* Of the deepest box. */
    uint64_t position; /* The weight to the left of the next box. */
};

/* Writes text that is valid UTF-8 with no control characters. */
static void put_escaped(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (strchr("<>&\"'", *text)) {
            fprintf(out, "&#%d;", *text);
        } else if (!strncmp(text, "\xef\xbf\xbe", 3) || !strncmp(text, "\xef\xbf\xbf", 3)) {
            fputs("&#xfffd;", out); /* XML has no U+FFFE or U+FFFF. */
            text += 2;
        } else {
            fputc(*text, out);
        }
    }
}

static void put_raw_text(FILE *out, const char *text)
{
    char *label = text_label(text);
    put_escaped(out, label);
    free(label);
}

/* A name always gets the same colour: warm, or blue if the call was inlined. */
static void put_fill(FILE *out, const char *name, bool is_inlined)
{
    uint32_t hash = 0;
    while (*name)
        hash = (hash ^ (uint8_t)*name++) * 16777619U;
    unsigned shade = hash >> 8 & 63, tint = hash >> 20 & 31;
    if (is_inlined)
        fprintf(out, "#%02x%02x%02x", 130 + tint, 185 + shade / 2, 235U);
    else
        fprintf(out, "#%02x%02x%02x", 235 + tint / 2, 130 + shade * 3 / 2, 70 + tint);
}

static void put_box(const struct graph *graph, const struct node *node, const char *label)
{
    FILE *out = graph->out;
    const struct profile *profile = graph->profile;
    uint32_t module = profile->modules.items[node_function(profile, node)->module].name;
    fprintf(out,
            "<svg class=\"box\" x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" "
            "data-start=\"%" PRIu64 "\" data-size=\"%" PRIu64 "\"><title>",
            profile_percent(profile, graph->position),
            TOP_MARGIN + (graph->depth - node->depth) * ROW_HEIGHT,
            profile_percent(profile, node->total), ROW_HEIGHT, graph->position, node->total);
    put_escaped(out, label);
    fputs(node->is_inlined ? " [inlined] (" : " (", out);
    put_raw_text(out, profile_string(profile, module));
    fprintf(out, "%s%.1f ms, %.2f%%)</title><rect width=\"100%%\" height=\"100%%\" fill=\"",
            module ? ", " : "", (double)node->total / 1e6, profile_percent(profile, node->total));
    put_fill(out, label, node->is_inlined);
    fputs("\"/><text x=\"4\" y=\"13\">", out);
    put_escaped(out, label);
    fputs("</text></svg>\n", out);
}

static bool is_drawn(const struct graph *graph, const struct node *node)
{
    return node->total >= graph->profile->weight / NARROWEST_SHARE;
}

static bool measure_enter(void *data, const struct node *node)
{
    struct graph *graph = data;
    if (is_drawn(graph, node) && node->depth > graph->depth)
        graph->depth = node->depth;
    return is_drawn(graph, node);
}

static bool draw_enter(void *data, const struct node *node)
{
    struct graph *graph = data;
    const struct profile *profile = graph->profile;
    if (is_drawn(graph, node))
        put_box(graph, node, profile_string(profile, node_function(profile, node)->label));
    return is_drawn(graph, node);
}

static void draw_leave(void *data, const struct node *node)
{
    struct graph *graph = data;
    graph->position += is_drawn(graph, node) ? node->self : node->total;
}

static void put_heading(FILE *out, const struct profile *profile)
{
    fputs("<text id=\"heading\" x=\"6\" y=\"20\">", out);
    put_raw_text(out, profile->command ? profile_string(profile, profile->command) : profile->path);
    fputs("</text>\n<text id=\"summary\" x=\"6\" y=\"39\">", out);
    struct draft draft;
    view_summary(must_have(draft_open(&draft)), profile, "");
    char *summary = must_have(draft_close(&draft));
    for (const char *at = summary; at[1]; at++) {
        if (*at == '\n')
            fputs(" &#183; ", out);
        else
            fputc(*at, out);
    }
    free(summary);
    fputs("</text>\n", out);
}

void view_svg(FILE *out, const struct profile *profile)
{
    struct graph graph = {.out = out, .profile = profile};
    profile_visit(profile, &(struct tree_visitor){measure_enter, NULL, &graph});
    unsigned height = TOP_MARGIN + (graph.depth + 1) * ROW_HEIGHT + BOTTOM_MARGIN;
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
            "%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            height, style);
    put_heading(out, profile);
    put_box(&graph, &profile->nodes.items[0], "all");
    profile_visit(profile, &(struct tree_visitor){draw_enter, draw_leave, &graph});
    fprintf(out,
            "<text id=\"details\" x=\"6\" y=\"%u\">Click to zoom, / to search, Escape to reset. "
            "Blue boxes are inlined calls.</text>\n%s</svg>\n",
            height - BOTTOM_MARGIN / 3, script);
}
