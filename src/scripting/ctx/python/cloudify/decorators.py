"""Markers that scripts put on their functions. They change nothing here."""

MYPY = False
if MYPY:
    from typing import Any


def operation(function=None, **_settings):
    # type: (Any, **Any) -> Any
    return function or operation


workflow = operation
