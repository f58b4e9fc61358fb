"""Fabric 1's helpers for remote files."""

from __future__ import annotations

from shlex import quote
from typing import Any

from ..api import run, sudo
from ..connection import path_word


def _run(command: str, use_sudo: bool, **options: Any) -> Any:
    return (sudo if use_sudo else run)(command, **options)


def exists(path: str, use_sudo: bool = False, **_options: Any) -> bool:
    return bool(_run(f"test -e {path_word(path)}", use_sudo, quiet=True).succeeded)


def contains(filename: str, text: str, exact: bool = False, use_sudo: bool = False, escape: bool = True) -> bool:
    options = ("F" if escape else "E") + ("x" if exact else "")
    return bool(_run(f"grep -q{options} -e {quote(text)} {path_word(filename)}", use_sudo, quiet=True).succeeded)


def append(filename: str, text: str | list[str], use_sudo: bool = False, **_options: Any) -> None:
    """Adds the lines that the file lacks."""
    for line in [text] if isinstance(text, str) else text:
        if not line or not contains(filename, line, exact=True, use_sudo=use_sudo):
            _run(f"printf '%s\\n' {quote(line)} >>{path_word(filename)}", use_sudo)
