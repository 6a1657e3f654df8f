"""One look for every lab's pictures. matplotlib is optional, so it is loaded only on demand."""

import importlib
import logging
from typing import Any

# Hues of the Okabe-Ito palette, which colour-blind readers can tell apart.
ORANGE = "#E69F00"
BLUE = "#0072B2"
PALE_BLUE = "#DEEDF5"
PURPLE = "#CC79A7"
GREY = "#A9B2BC"
INK = "#1F2933"
FAINT_INK = "#5F6B78"

STYLE = {
    "font.size": 10, "text.color": INK, "axes.labelcolor": FAINT_INK, "axes.edgecolor": GREY,
    "xtick.color": FAINT_INK, "ytick.color": FAINT_INK, "axes.spines.top": False,
    "axes.spines.right": False, "axes.titlelocation": "left", "axes.titleweight": "bold",
    "axes.titlesize": 11, "legend.frameon": False, "savefig.dpi": 140,
    "savefig.facecolor": "white",
}


def pyplot() -> Any:
    """matplotlib.pyplot, styled and needing no display; None if it is not installed."""
    # It warns at length about a read-only home directory, and then copes.
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    try:
        matplotlib = importlib.import_module("matplotlib")
        matplotlib.use("Agg")
        matplotlib.rcParams.update(STYLE)
        return importlib.import_module("matplotlib.pyplot")
    except ImportError:
        return None
