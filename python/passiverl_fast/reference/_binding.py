"""Copies of the public calls and agents that run on the pure-Python kernels."""

import functools
import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any


def _call_on_python(function: Callable[..., Any], module: str) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, backend: str = "python", **options: Any) -> Any:
        return function(*args, backend=backend, **options)

    signature = inspect.signature(function)
    parameters = [p.replace(default="python") if p.name == "backend" else p for p in signature.parameters.values()]
    vars(call)["__signature__"] = signature.replace(parameters=parameters)
    call.__module__ = module
    return call


def on_python_kernels(source: ModuleType, module: str) -> dict[str, Any]:
    """Those of a module's public names that have a backend, for the module called `module`."""
    bound: dict[str, Any] = {}
    for name in source.__all__:
        item = getattr(source, name)
        if inspect.isfunction(item) and "backend" in inspect.signature(item).parameters:
            bound[name] = _call_on_python(item, module)
        elif inspect.isclass(item) and hasattr(item, "backend"):
            bound[name] = type(name, (item,), {"backend": "python", "__module__": module, "__doc__": item.__doc__})
    return bound
