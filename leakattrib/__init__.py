"""Tell which generator made an image, or that none of the known ones did."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

# Imported on first use, so that `import leakattrib` does not load torch.
_HOMES = {
    "load": "registry",
    "read_dataset": "data.tables",
    "audit": "data.audit",
    "evaluate": "evaluation.protocols",
    "InputError": "errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
