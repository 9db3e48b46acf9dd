"""`passiverl_fast.aima`, running on the pure-Python kernels."""

from .. import aima as _aima
from ..aima import *  # noqa: F403
from ._binding import on_python_kernels as _on_python_kernels

__all__ = list(_aima.__all__)

globals().update(_on_python_kernels(_aima, __name__))
