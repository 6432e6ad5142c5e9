"""The results as Markdown."""

from collections.abc import Iterable

from benchmark.results import NAMES, Results

FIGURES = {
    "run_ms": "Steady run",
    "first_answer_ms": "First answer",
    "resident_mb": "Resident memory",
    "private_mb": "Private memory",
    "convert_s": "Conversion",
}


def number(value: float | None) -> str:
    """Writes three digits, without an exponent."""
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 99.95 else f"{value:#.3g}"


def times(lead: float | None) -> str:
    return "" if lead is None else f"{number(lead)}×"


def on_threads(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def markdown_row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def markdown_header(*titles: str) -> str:
    return markdown_row(*titles) + "\n" + markdown_row("---", *["--:"] * (len(titles) - 1))


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [markdown_header(*header), *(markdown_row(*cells) for cells in rows)]
    return "\n".join([f"### {title}", "", *lines, ""])


def summary(results: Results) -> str:
    def cell(figure: str, threads: int) -> str:
        leads = results.leads(figure, threads)
        least = min(leads, key=leads.__getitem__)
        return f"**{times(results.mean_lead(figure, threads))}** ({times(leads[least])} `{least}`)"

    return table(
        "The best peer's figure over Pith's: geometric mean (and least)",
        ["", *map(on_threads, results.threads)],
        ([title, *(cell(name, n) for n in results.threads)] for name, title in FIGURES.items()),
    )


def steady_runs(results: Results, threads: int) -> str:
    def row(model: str) -> list[str]:
        entries = results.models[model].values()
        cells = [entry.skip_reason or number(entry.figure("run_ms", threads)) for entry in entries]
        lead = results.leads("run_ms", threads).get(model)
        return [f"`{model}`", *cells, times(lead), results.share_of_peak(model, threads)]

    runtimes = [NAMES[name] for name in next(iter(results.models.values()))]
    return table(
        f"Steady run on {on_threads(threads)}, ms",
        ["Model", *runtimes, "Lead", "Share of peak"],
        map(row, results.models),
    )


def start_and_memory(results: Results, threads: int) -> str:
    def row(model: str) -> list[str]:
        def pair(figure: str) -> str:
            best = results.best_peer(model, figure, threads)
            return f"{number(results.pith(model, figure, threads))} / {number(best) or 'none'}"

        return [f"`{model}`", *map(pair, list(FIGURES)[1:])]

    return table(
        f"Start, memory and conversion on {on_threads(threads)}: Pith / the best peer",
        ["Model", "First answer, ms", "Resident MiB", "Private MiB", "Conversion, s"],
        map(row, results.models),
    )


def markdown(results: Results) -> str:
    machine = (
        f"Measured by the wall clock on {results.processor}."
        f" One core peaks at {results.peak['gflops']:.0f} GFLOP/s,"
        f" and reads memory at {results.peak['gigabytes']:.0f} GB/s.\n"
    )
    parts = [machine]
    if results.leads("run_ms", results.threads[0]):
        parts.append(summary(results))
    parts += [steady_runs(results, threads) for threads in results.threads]
    parts.append(start_and_memory(results, results.threads[0]))
    return "\n".join(parts)
