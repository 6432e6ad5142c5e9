"""The results as an SVG chart: for each figure, a bar for Pith's lead on each model."""

import math
from collections.abc import Iterator
from xml.sax.saxutils import escape

from benchmark.results import Results
from benchmark.tables import FIGURES, on_threads, times

PANELS = ("run_ms", "first_answer_ms", "resident_mb")
LABEL_WIDTH, PANEL_WIDTH, NUMBER_WIDTH = 130, 240, 55
TOP, ROW_HEIGHT = 70, 20
AHEAD, BEHIND, INK = "#2a7f62", "#c2503c", "#24292f"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def panel(results: Results, figure: str, left: int) -> Iterator[str]:
    """The scale is logarithmic, and a bar starts where Pith equals the best peer."""
    threads = results.threads[0]
    leads = results.leads(figure, threads).values()
    low, high = math.log(min(1, *leads)), math.log(max(2, *leads))

    def place(lead: float) -> float:
        return left + (math.log(lead) - low) / (high - low) * (PANEL_WIDTH - NUMBER_WIDTH)

    title = f"{FIGURES[figure]}: {times(results.mean_lead(figure, threads))}"
    yield text(left, TOP - 12, title, 'font-weight="bold"')
    for row, lead in enumerate(leads):
        start, end = sorted((place(1), place(lead)))
        y = TOP + row * ROW_HEIGHT
        colour = AHEAD if lead >= 1 else BEHIND
        yield f'<path d="M{start:.1f} {y + 3}H{end:.1f}v14H{start:.1f}z" fill="{colour}"/>'
        yield text(end + 4, y + 14, times(lead))
    yield f'<path d="M{place(1):.1f} {TOP}v{len(leads) * ROW_HEIGHT}" stroke="{INK}"/>'


def svg(results: Results) -> str:
    threads = results.threads[0]
    models = results.leads("run_ms", threads)
    width = LABEL_WIDTH + len(PANELS) * PANEL_WIDTH
    height = TOP + len(models) * ROW_HEIGHT + 12
    peers = "The best peer's time or memory over Pith's"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(12, 24, f"{peers}, on {on_threads(threads)} of {results.processor}", 'font-size="14"'),
    ]
    for row, model in enumerate(models):
        parts.append(
            text(LABEL_WIDTH - 10, TOP + row * ROW_HEIGHT + 14, model, 'text-anchor="end"')
        )
    for index, figure in enumerate(PANELS):
        parts += panel(results, figure, LABEL_WIDTH + index * PANEL_WIDTH)
    return "\n".join([*parts, "</svg>\n"])
