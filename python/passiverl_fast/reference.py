"""Every public name, with the algorithms running on the pure-Python kernels."""

import functools as _functools
import inspect as _inspect
from collections.abc import Callable as _Callable
from typing import Any as _Any

import passiverl_fast as _package
from passiverl_fast import *  # noqa: F403


def _on_python_kernels(function: _Callable[..., _Any]) -> _Callable[..., _Any]:
    @_functools.wraps(function)
    def call(*args: _Any, backend: str = "python", **options: _Any) -> _Any:
        return function(*args, backend=backend, **options)

    signature = _inspect.signature(function)
    parameters = [p.replace(default="python") if p.name == "backend" else p for p in signature.parameters.values()]
    vars(call)["__signature__"], call.__module__ = signature.replace(parameters=parameters), __name__
    return call


__all__ = list(_package.__all__)

globals().update(
    (name, _on_python_kernels(function))
    for name in __all__
    if _inspect.isfunction(function := getattr(_package, name)) and "backend" in _inspect.signature(function).parameters
)
