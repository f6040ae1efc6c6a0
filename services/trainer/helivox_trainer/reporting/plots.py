"""The report's plots, as SVG images that need nothing outside the page."""

import base64
import io
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from helivox_trainer.jobs.results import SERVED
from helivox_trainer.reporting.figures import Figures


def plots(report: Figures) -> dict[str, str]:
    """Data URLs, for those that the report has figures for. No user's text is drawn."""
    wanted = {
        "stages": (_stages, report["protocols"]),
        "speed": (_speed, report["preferred_speed"]),
        "distance": (_distance, report["encoder_distance"]),
        "loss": (_loss, any(task["runs"] for task in report["tasks"].values())),
    }
    return {name: _image(draw, report) for name, (draw, figures) in wanted.items() if figures}


def _image(draw: Callable[[Axes, Figures], None], report: Figures) -> str:
    figure, svg = Figure((7, 3), layout="constrained"), io.BytesIO()
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes, report)
    figure.savefig(svg, format="svg")
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _stages(axes: Axes, report: Figures) -> None:
    stages = report["protocols"][SERVED][::-1]
    colours = ["C7" if stage["stage"].startswith("air") else "C0" for stage in stages]
    bars = axes.barh([s["label"] for s in stages], [s["cer"] for s in stages], color=colours)
    axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.set_xlabel("CER, %")


def _speed(axes: Axes, report: Figures) -> None:
    for place, part in enumerate(bins := report["preferred_speed"]):
        axes.vlines(place, *part["difference_interval"])
        axes.plot(place, part["faster_cer"] - part["slower_cer"], "oC0")
    axes.axhline(0, color="C7", linewidth=1)
    axes.set_xticks(range(len(bins)), ["{} to {} s".format(*part["seconds"]) for part in bins])
    axes.set(xlim=(-0.5, len(bins) - 0.5), ylabel="CER, higher factor minus lower")


def _distance(axes: Axes, report: Figures) -> None:
    distances = report["encoder_distance"]
    axes.boxplot([values["pairs"] for values in distances.values()], tick_labels=list(distances))
    axes.set_ylabel("cosine distance to air")


def _loss(axes: Axes, report: Figures) -> None:
    for name, task in report["tasks"].items():
        for run in task["runs"]:
            steps = range(1, len(run["losses"]) + 1)
            axes.plot(steps, run["losses"], label=f"{name}, {run['learning_rate']:g}", linewidth=1)
    axes.set(xlabel="step", ylabel="loss")
    axes.legend(fontsize="x-small", ncols=3, frameon=False)
