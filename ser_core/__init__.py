"""Speech emotion recognition that explains itself. `docs/api.md` is the reference."""

import lazy_loader

__version__ = "0.2.0"

# Exports are declared in __init__.pyi and imported on first use.
__getattr__, _, _exports = lazy_loader.attach_stub(__name__, __file__)
__all__ = ["__version__", *_exports]


def __dir__() -> list[str]:
    return list(__all__)
