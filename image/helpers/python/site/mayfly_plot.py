"""A matplotlib backend that shows a figure by saving it as /work/figure-N.png."""

import itertools
import os
from typing import Any

from matplotlib import pyplot
from matplotlib.backend_bases import FigureManagerBase
from matplotlib.backends.backend_agg import FigureCanvasAgg


def save(figure: Any) -> None:
    paths = (f"/work/figure-{number}.png" for number in itertools.count(1))
    figure.savefig(next(path for path in paths if not os.path.lexists(path)), bbox_inches="tight")


class FigureManager(FigureManagerBase):  # type: ignore[misc]
    def show(self) -> None:
        save(self.canvas.figure)


class FigureCanvas(FigureCanvasAgg):  # type: ignore[misc]
    manager_class = FigureManager


def show(*_args: object, **_options: object) -> None:
    """Closes the figures too, as the user of a window would before the program went on."""
    for number in pyplot.get_fignums():
        save(pyplot.figure(number))
    pyplot.close("all")
