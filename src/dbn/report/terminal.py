"""The comparison as text."""

import textwrap

from dbn.report.comparison import Comparison


def summary(comparison: Comparison) -> str:
    tables = aligned(comparison.table_by_labels()) if comparison.by_labels else []
    texts = [*comparison.verdicts(), *comparison.caveats(), "", *comparison.recommendation()]
    prose = [textwrap.fill(text, 100) for text in texts]
    return "\n".join(["", *tables, *aligned(comparison.table()), *prose, ""])


def aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip()
        for name, *figures in table
    ]
    return [*lines, ""]
