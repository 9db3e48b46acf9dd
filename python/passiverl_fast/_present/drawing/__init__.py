"""Pictures of plain columns. Matplotlib is imported only when one is drawn."""

from .comparison import plot_comparison
from .curves import plot_curves
from .explanation import plot_explanation
from .values import plot_values

__all__ = ["plot_comparison", "plot_curves", "plot_explanation", "plot_values"]
