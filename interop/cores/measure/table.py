"""Markdown tables of figures."""

import statistics
from collections.abc import Iterable, Sequence


def spread(values: Iterable[float], digits: int = 0) -> str:
    """The median, then the lowest and highest."""
    ordered = sorted(values)
    median, low, high = (
        f"{value:,.{digits}f}" for value in (statistics.median(ordered), ordered[0], ordered[-1])
    )
    return f"{median} ({low} to {high})"


def render(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join([title, "", *(f"| {' | '.join(line)} |" for line in lines), ""])
