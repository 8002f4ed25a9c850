"""The signal-leak lab."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name not in ("LeakLab", "measure_leak"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.lab"), name)
