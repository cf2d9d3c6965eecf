"""Imports the packages of the extra shardlab[lengths] when they are first needed."""

import importlib
from typing import Any


def import_extra(module: str) -> Any:
    """The module, or an ImportError that says how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"measuring lengths needs {package}: pip install 'shardlab[lengths]'", name=package
        ) from error
