"""Every public name, with the algorithms running on the pure-Python kernels."""

from importlib import import_module as _import_module

import passiverl_fast as _package
from passiverl_fast import *  # noqa: F403

from ._binding import on_python_kernels as _on_python_kernels

__all__ = list(_package.__all__)

globals().update(_on_python_kernels(_package, __name__), aima=_import_module(".aima", __name__))
