"""The charts of a ground state's report."""

from itertools import cycle

import numpy as np
from PIL import Image

from dbn.pictures import COLOURS
from dbn.quantum.comparison import TARGET
from dbn.quantum.evidence import Evidence
from dbn.quantum.plan import EXACT
from dbn.report.plots import figure_with, rendered

_TICKS = (0, 2, 4, 6, 8, 10, 30, 100, 300, 1000, 10_000, 100_000)


def descent(evidence: Evidence) -> Image.Image:
    figure, (left, right) = figure_with(2)
    for (arm, run), colour in zip(evidence.arms.items(), cycle(COLOURS)):
        energies = evidence.errors(arm) if evidence.exact else evidence.energies(arm)
        variances = np.array([seed.curves["variance"] for seed in run.children])
        for axes, curves in ((left, energies), (right, variances)):
            steps = np.arange(curves.shape[1])
            axes.plot(steps, curves.mean(0), color=colour, label=arm, lw=1.2)
            axes.fill_between(steps, curves.min(0), curves.max(0), color=colour, alpha=0.18, lw=0)
    left.set_title("Relative error of the energy" if evidence.exact else "Energy")
    right.set_title("Variance of the local energy")
    if evidence.exact:
        left.axhline(TARGET, color="grey", ls="--", lw=1)
    for axes in (left, right):
        axes.set_xscale("symlog", linthresh=10, linscale=1.5)
        ticks = [step for step in _TICKS if step <= axes.dataLim.x1]
        axes.set_xticks(ticks, [f"{step:,}" for step in ticks])
        axes.set(xlabel="Steps taken (logarithmic from 10)", xlim=(0, None))
        if (axes is right or evidence.exact) and axes.dataLim.y1 > 0:
            axes.set_yscale("log")
    left.legend(frameon=False)
    return rendered(figure)


def observables(evidence: Evidence) -> Image.Image:
    figure, (left, right) = figure_with(2, height=3)
    for (name, found), colour in zip(evidence.observables.items(), cycle(COLOURS)):
        for axes, values in ((left, found.correlations[0]), (right, found.magnetisation)):
            if name == EXACT:
                axes.plot(values, "o", color="black", fillstyle="none", ms=7, mew=0.7, label=name)
            else:
                axes.plot(values, ".-", color=colour, label=name, lw=1, ms=4)
    left.set(title=r"Correlation $\langle\sigma^z_0\,\sigma^z_j\rangle$", xlabel="Spin $j$")
    right.set(
        title=r"Magnetisation $\langle\sigma^z_j\rangle$", xlabel="Spin $j$", ylim=(-1.05, 1.05)
    )
    right.legend(frameon=False, ncols=2)
    return rendered(figure)
