/* The flame graph: one SVG file that needs nothing else. The root is at the top, so it is in view
 * however deep the stacks go. Each box is an <svg> of its own, placed in percent, so that it clips
 * its name and follows the window's width even with no script. */
#include "cli/report/brief_names.h"
#include "cli/report/views.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROW_HEIGHT = 17,
    HEADING_HEIGHT = 22,
    BOTTOM_MARGIN = 8,
    /* A box under this part of the whole is left out, which bounds the boxes in a row. */
    NARROWEST_SHARE = 10000
};

static const char style[] =
    "<style>\n"
    "text { font: 12px system-ui, sans-serif; fill: #222; pointer-events: none }\n"
    "#heading { font-size: 15px; font-weight: 600 }\n"
    ".summary { fill: #666 }\n"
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
    "  y: +node.getAttribute('y'), name: node.querySelector('text').textContent,\n"
    "  title: node.querySelector('title').textContent}));\n"
    "const ruler = document.createElementNS('http://www.w3.org/1999/xhtml', 'canvas')\n"
    "  .getContext('2d');\n"
    "ruler.font = '12px system-ui, sans-serif';\n"
    "// Names begin alike more often than they end alike, so scopes go first, then the middle.\n"
    "function fit(name, width) {\n"
    "  if (width < 16) return '';\n"
    "  const fits = text => ruler.measureText(text).width <= width;\n"
    "  const scope = /^[^\\u2026]*?::(?=.)|^[^ \\u2026]*\\/(?=.)/;\n"
    "  while (!fits(name) && scope.test(name)) name = name.replace(scope, '');\n"
    "  if (fits(name)) return name;\n"
    "  const letters = Array.from(name);\n"
    "  for (let count = Math.min(letters.length - 1, width >> 2); count > 5; count--) {\n"
    "    const head = count >> 1, tail = letters.slice(head - count);\n"
    "    const text = [...letters.slice(0, head), '\\u2026', ...tail].join('');\n"
    "    if (fits(text)) return text;\n"
    "  }\n"
    "  return '';\n"
    "}\n"
    "let shown;\n"
    "function zoom(to) {\n"
    "  const width = document.documentElement.getBoundingClientRect().width;\n"
    "  shown = to;\n"
    "  for (const box of boxes) {\n"
    "    const start = Math.max(box.start, to.start);\n"
    "    const size = Math.min(box.start + box.size, to.start + to.size) - start;\n"
    "    box.node.style.display = size > 0 ? '' : 'none';\n"
    "    if (size <= 0) continue;\n"
    "    box.node.classList.toggle('outer', box.y < to.y);\n"
    "    box.node.setAttribute('x', 100 * (start - to.start) / to.size + '%');\n"
    "    box.node.setAttribute('width', 100 * size / to.size + '%');\n"
    "    box.node.querySelector('text').textContent = fit(box.name, width * size / to.size - 6);\n"
    "  }\n"
    "}\n"
    "function search(text) {\n"
    "  let end = 0, sum = 0;\n"
    "  for (const box of boxes) {\n"
    "    const found = Boolean(text) && box.title.slice(0, box.title.lastIndexOf(' "
    "(')).includes(text);\n"
    "    box.node.classList.toggle('found', found);\n"
    "    if (found && box.start >= end) { end = box.start + box.size; sum += box.size; }\n"
    "  }\n"
    "  details.textContent = text ? (100 * sum / boxes[0].size).toFixed(2) + '% found' : '';\n"
    "}\n"
    "for (const box of boxes) {\n"
    "  box.node.addEventListener('click', () => zoom(box));\n"
    "  box.node.addEventListener('mouseover', () => { details.textContent = box.title; });\n"
    "}\n"
    "addEventListener('keydown', event => {\n"
    "  if (event.key == 'Escape') { zoom(boxes[0]); search(''); }\n"
    "  if (event.key == '/') { event.preventDefault(); search(prompt('Find a name')); }\n"
    "});\n"
    "addEventListener('resize', () => zoom(shown));\n"
    "zoom(boxes[0]);\n"
    "]]></script>\n";

struct graph {
    FILE *out;
    struct profile *profile;
    const char **names; /* By the function's ID. */
    unsigned top;       /* Where the root's box is. */
    uint32_t depth;     /* Of the deepest box. */
    uint64_t position;  /* The weight to the left of the next box. */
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

static void put_title(const struct graph *graph, const struct node *node, const char *label)
{
    FILE *out = graph->out;
    struct profile *profile = graph->profile;
    put_escaped(out, label);
    fputs(node->is_inlined ? " [inlined] (" : " (", out);
    if (node->function && node->function->module) {
        put_escaped(out, profile_escape(profile, node->function->module->name));
        fputs(", ", out);
    }
    if (profile->clock == UNSPOOL_CLOCK_EVENTS)
        fprintf(out, "%" PRIu64 " events", node->total);
    else
        fprintf(out, "%.1f ms", (double)node->total / 1e6);
    fprintf(out, ", %.2f%%)", profile_percent(profile, node->total));
}

static void put_box(const struct graph *graph, const struct node *node)
{
    FILE *out = graph->out;
    const struct profile *profile = graph->profile;
    const struct function *function = node->function;
    const char *label = function ? function->label : "all";
    fprintf(out,
            "<svg class=\"box\" x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" "
            "data-start=\"%" PRIu64 "\" data-size=\"%" PRIu64 "\"><title>",
            profile_percent(profile, graph->position), graph->top + node->depth * ROW_HEIGHT,
            profile_percent(profile, node->total), ROW_HEIGHT, graph->position, node->total);
    put_title(graph, node, label);
    fputs("</title><rect width=\"100%\" height=\"100%\" fill=\"", out);
    if (!function || function->is_program)
        fputs("#d4d4d4", out);
    else
        put_fill(out, label, node->is_inlined);
    fputs("\"/><text x=\"4\" y=\"13\">", out);
    put_escaped(out, function ? graph->names[function->id] : label);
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
    if (is_drawn(graph, node))
        put_box(graph, node);
    return is_drawn(graph, node);
}

static void draw_leave(void *data, const struct node *node)
{
    struct graph *graph = data;
    graph->position += is_drawn(graph, node) ? node->self : node->total;
}

/* `summary` is whole lines. */
static void put_heading(FILE *out, struct profile *profile, char *summary)
{
    unsigned y = HEADING_HEIGHT;
    fprintf(out, "<text id=\"heading\" x=\"6\" y=\"%u\">", y - 2);
    put_escaped(out, profile_escape(profile, profile->command ? profile->command : profile->path));
    for (char *end; (end = strchr(summary, '\n')); summary = end + 1) {
        *end = '\0';
        fprintf(out, "</text>\n<text class=\"summary\" x=\"6\" y=\"%u\">", y += ROW_HEIGHT);
        put_escaped(out, summary);
    }
    fprintf(out,
            "</text>\n<text id=\"details\" x=\"6\" y=\"%u\">Click to zoom, / to search, Escape to "
            "reset. Blue boxes are inlined calls.</text>\n",
            y + ROW_HEIGHT);
}

struct summary {
    struct profile *profile;
    VECTOR_OF(char) text;
};

static ssize_t summary_write(void *data, const char *bytes, size_t size)
{
    struct summary *summary = data;
    for (size_t i = 0; i < size; i++)
        APPEND(summary->profile, summary->text) = bytes[i];
    return (ssize_t)size;
}

/* glibc's open_memstream will not do: when it cannot grow, it drops bytes and reports no error. */
static char *summary_text(struct profile *profile)
{
    struct summary summary = {.profile = profile};
    FILE *out =
        must_have(fopencookie(&summary, "w", (cookie_io_functions_t){.write = summary_write}));
    view_summary(out, profile, "");
    fputc('\0', out);
    fclose(out);
    return summary.text.items;
}

void view_svg(FILE *out, struct profile *profile)
{
    struct graph graph = {.out = out,
                          .profile = profile,
                          .names = brief_names(profile),
                          .top = HEADING_HEIGHT + ROW_HEIGHT + ROW_HEIGHT / 2};
    char *summary = summary_text(profile);
    for (const char *at = summary; *at; at++)
        graph.top += *at == '\n' ? ROW_HEIGHT : 0;
    profile_visit(profile, &(struct tree_visitor){measure_enter, NULL, &graph});
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\">\n"
            "%s<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            graph.top + (graph.depth + 1) * ROW_HEIGHT + BOTTOM_MARGIN, style);
    put_heading(out, profile, summary);
    put_box(&graph, &profile->root);
    profile_visit(profile, &(struct tree_visitor){draw_enter, draw_leave, &graph});
    fprintf(out, "%s</svg>\n", script);
}
