"""The report's charts. Users' text never enters them: class and column names stay in the HTML."""

from collections.abc import Sequence
from itertools import cycle, product
from typing import Any

import numpy as np
from matplotlib import colormaps, colors
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullFormatter
from PIL import Image

from dbn.pictures import COLOURS
from dbn.report.comparison import Comparison
from dbn.report.standings import Suite
from dbn.store.descriptions import LayerInfo
from dbn.store.records import Run

_HEALTH_TITLES = {
    "reconstruction_error": "Reconstruction error",
    "pseudo_likelihood": "Pseudo-likelihood",
    "free_energy_gap": "Free-energy gap",
    "mean_activity": "Mean activity",
    "dead_share": "Share of dead units",
}


def learning_curves(arms: dict[str, Run], comparison: Comparison) -> Image.Image:
    figure, (left, right) = figure_with(2)
    factor, unit = (100, " (%)") if comparison.is_share else (1, "")
    panels = [(left, f"validation_{comparison.metric}", factor), (right, "train_loss", 1)]
    for axes, key, scale in panels:
        for (arm, run), colour in zip(arms.items(), cycle(COLOURS)):
            curves = scale * np.array([seed.curves[key] for seed in run.children])
            epochs = np.arange(curves.shape[1]) + 1
            axes.plot(epochs, curves.mean(0), color=colour, label=arm, marker=".", markersize=3)
            axes.fill_between(epochs, curves.min(0), curves.max(0), color=colour, alpha=0.18, lw=0)
        axes.set_xlabel("Epoch")
        _logarithmic_if_wide(axes)
    left.set_title(f"Validation {comparison.metric_name}{unit}")
    right.set_title("Training loss")
    left.legend(frameon=False)
    return rendered(figure)


def label_efficiency(comparison: Comparison) -> Image.Image:
    figure, (axes,) = figure_with(1, width=6)
    factor, unit = (100, " (%)") if comparison.is_share else (1, "")
    counts = [budget.labels for budget in comparison.by_labels]
    for arm, colour in zip(comparison.shown, cycle(COLOURS)):
        tests = factor * np.array([budget.arms[arm].test.seeds for budget in comparison.by_labels])
        axes.plot(counts, tests.mean(1), "o-", color=colour, label=arm)
        axes.fill_between(counts, tests.min(1), tests.max(1), color=colour, alpha=0.18, lw=0)
    axes.set(xscale="log", xlabel="Labels", title=f"Test {comparison.metric_name}{unit}")
    axes.set_xticks(counts, [f"{count:,}" for count in counts])
    axes.xaxis.set_minor_formatter(NullFormatter())
    _logarithmic_if_wide(axes)
    axes.legend(frameon=False)
    return rendered(figure)


def ranks(suite: Suite) -> Image.Image:
    ranked = [line for line in suite.standings if line.mean_rank]
    budgets = list(dict.fromkeys(line.labels for line in ranked))
    figure, panels = figure_with(len(budgets), width=max(6, 4.4 * len(budgets)), height=4.2)
    for axes, labels in zip(panels, budgets, strict=True):
        lines = [line for line in ranked if line.labels == labels]
        for place, line in enumerate(lines):
            colour = "#555555" if line.record else COLOURS[0]
            spread = place + np.linspace(-0.25, 0.25, len(line.ranks) + 2)[1:-1]
            axes.scatter(line.ranks, spread, s=9, color=colour, alpha=0.45, linewidths=0)
            axes.scatter(np.mean(line.ranks), place, s=60, color=colour, marker="D")
        axes.set_yticks(range(len(lines)), [line.model for line in lines])
        records = axes.secondary_yaxis("right")
        records.set_yticks(range(len(lines)), [x.record_text.replace(" ", "") for x in lines])
        records.tick_params(labelsize=9, length=0)
        records.spines["right"].set_visible(False)
        axes.set(title=f"{labels} labels".capitalize(), ylim=(len(lines) - 0.5, -0.5))
        axes.set_xlim(0.5, len(lines) + 0.5)
    figure.supxlabel(
        "Rank on each table (dots) and its mean; 1 is the best.\n"
        "At the right: the pretrained arm's wins/ties/losses against that model.",
        fontsize=10,
    )
    return rendered(figure)


def health(layers: Sequence[LayerInfo]) -> Image.Image:
    keys = [key for key in _HEALTH_TITLES if any(key in layer.curves for layer in layers)]
    figure, panels = figure_with(len(keys), height=2.6)
    for axes, key in zip(panels, keys, strict=True):
        for number, layer in enumerate(layers):
            if values := layer.curves.get(key):
                axes.plot(range(1, len(values) + 1), values, f"C{number}.-", ms=2, label=layer.name)
        axes.set(title=_HEALTH_TITLES[key], xlabel="Epoch")
    panels[-1].set_ylim(-0.02, max(0.2, panels[-1].get_ylim()[1]))
    panels[0].legend(frameon=False)
    return rendered(figure)


def probes(scores: dict[str, list[float]], names: list[str], comparison: Comparison) -> Image.Image:
    figure, (axes,) = figure_with(1, width=6, height=3)
    factor, unit = (100, " (%)") if comparison.is_share else (1, "")
    for (kind, values), colour in zip(scores.items(), COLOURS, strict=False):
        axes.plot(factor * np.array(values), "o-", color=colour, label=f"{kind} layers")
    axes.axhline(factor * scores["pretrained"][0], color="grey", ls="--", lw=1, label="raw input")
    axes.set_xticks(range(len(names) + 1), ["input", *names])
    axes.set_title(f"Validation {comparison.metric_name}{unit} of a linear model")
    axes.legend(frameon=False)
    return rendered(figure)


def probability_curves(models: dict[str, dict[str, Any]]) -> Image.Image:
    figure, panels = figure_with(3, height=3.6)
    labels = {
        "roc": ("ROC", "False positive rate", "Recall"),
        "precision": ("Precision and recall", "Recall", "Precision"),
        "calibration": ("Calibration", "Predicted probability", "Observed share"),
    }
    for axes, (key, (title, across, up)) in zip(panels, labels.items(), strict=True):
        pens = cycle(product(("-", ":"), COLOURS))
        for (name, curves), (line, colour) in zip(models.items(), pens, strict=False):
            if len(curves["calibration"][0]) > 1:  # a constant has no curve
                style = "." * (key == "calibration") + line
                axes.plot(*curves[key], style, color=colour, label=name, lw=1.2)
        if key != "precision":
            axes.axline((0, 0), slope=1, color="grey", ls="--", lw=1)
        axes.set(title=title, xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.xaxis.set_major_locator(MaxNLocator(5))
    if panels[0].get_legend_handles_labels()[0]:
        panels[0].legend(frameon=False, fontsize=8, loc="lower right")
    return rendered(figure)


def residuals(truth: Any, guess: Any) -> Image.Image:
    figure, (left, middle, right) = figure_with(3, height=3.4)
    dots = {
        "s": 6,
        "alpha": min(0.8, 30 / len(truth) ** 0.6),
        "linewidths": 0,
        "color": COLOURS[0],
    }
    left.scatter(guess, truth, **dots)
    left.axline((guess[0], guess[0]), slope=1, color="grey", ls="--", lw=1)
    left.set(xlabel="Predicted", ylabel="Actual")
    middle.scatter(guess, truth - guess, **dots)
    middle.axhline(0, color="grey", ls="--", lw=1)
    middle.set(xlabel="Predicted", ylabel="Actual less predicted")
    right.hist(truth - guess, 40, color=COLOURS[0])
    right.set(xlabel="Actual less predicted", ylabel="Rows")
    for axes in (left, middle, right):
        axes.xaxis.set_major_locator(MaxNLocator(5))
    return rendered(figure)


def retrieval(recalls: Any, precisions: dict[str, list[float]]) -> Image.Image:
    figure, (axes,) = figure_with(1, width=6)
    for (name, curve), colour in zip(precisions.items(), COLOURS, strict=False):
        axes.plot(recalls, curve, ".-", color=colour, label=name, markersize=3)
    axes.set(xscale="log", xlabel="Recall", ylabel="Precision", ylim=(0, None))
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
    axes.legend(frameon=False)
    return rendered(figure)


def code_map(maps: dict[str, Any], classes: Any) -> Image.Image:
    """`classes` are class numbers, NaN where there is none."""
    figure, panels = figure_with(len(maps), height=4.4)
    shades = ["grey" if np.isnan(number) else class_colour(int(number)) for number in classes]
    for axes, (title, points) in zip(panels, maps.items(), strict=True):
        axes.scatter(points[:, 0], points[:, -1], c=shades, s=7, linewidths=0)
        axes.set(title=title, xticks=[], yticks=[])
    return rendered(figure)


def class_colour(number: int) -> str:
    return colors.to_hex(colormaps["tab20"](2 * number % 20 + number // 10))


def figure_with(panels: int, width: float = 10, height: float = 3.4) -> tuple[Figure, list[Axes]]:
    figure = Figure((width, height), dpi=110, layout="constrained")
    every = list(figure.subplots(1, panels, squeeze=False)[0])
    for axes in every:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
        axes.tick_params(labelsize=9)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return figure, every


def _logarithmic_if_wide(axes: Axes) -> None:
    low, high = axes.dataLim.intervaly
    if low > 0 and high > 5 * low:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())


def rendered(figure: Figure) -> Image.Image:
    """With a palette, which makes the file a third of the size."""
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    return image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
