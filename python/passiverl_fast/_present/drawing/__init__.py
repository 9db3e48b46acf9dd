"""Pictures of plain columns. Matplotlib is imported only when one is drawn."""

from .comparison import plot_comparison
from .curves import plot_curves
from .values import plot_values

__all__ = ["plot_comparison", "plot_curves", "plot_values"]
