"""Draws costs as an SVG dot chart on a logarithmic axis."""
import math
from html import escape

COLORS = "#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#cc79a7", "#777777"
WIDTH, LEFT, RIGHT, TOP, LINE, GAP = 760, 150, 60, 44, 18, 30


def text(x, y, words, style=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def draw(title, groups):
    """`groups` maps a heading to {name: cost}. A name keeps its colour in every group."""
    costs = [cost for group in groups.values() for cost in group.values()]
    low, high = math.floor(math.log10(min(costs))), math.ceil(math.log10(max(costs)))
    height = TOP + len(costs) * LINE + len(groups) * GAP + 30
    colors = dict(zip(next(iter(groups.values())), COLORS))

    def place(cost):
        return LEFT + (math.log10(cost) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" '
             f'width="{WIDTH}" font-family="sans-serif" font-size="12" fill="#222">',
             f"<title>{escape(title)}</title>", '<rect width="100%" height="100%" fill="white"/>',
             text(10, 24, title, 'font-size="15" font-weight="bold"')]
    for tick in (10 ** power for power in range(low, high + 1)):
        parts += [f'<path d="M{place(tick):.1f} {TOP + GAP - 12}V{height - 24}" stroke="#ddd"/>',
                  text(place(tick), height - 10, f"{tick:g}", 'text-anchor="middle"')]
    y = TOP
    for heading, group in groups.items():
        y += GAP
        parts.append(text(10, y - 14, heading, 'font-weight="bold"'))
        for name, cost in group.items():
            parts += [text(LEFT - 10, y + 4, name, 'text-anchor="end"'),
                      f'<circle cx="{place(cost):.1f}" cy="{y}" r="5" fill="{colors[name]}"/>',
                      text(place(cost) + 10, y + 4, f"{cost:.1f}" if cost < 100 else f"{cost:,.0f}")]
            y += LINE
    return "\n".join([*parts, "</svg>\n"])
