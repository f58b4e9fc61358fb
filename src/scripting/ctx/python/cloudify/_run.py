"""Runs a script as `__main__`."""

import linecache
import sys
import types


def load(source, name, module_name, path):
    # type: (bytes, str, str, str) -> types.ModuleType
    """Runs `source` as a module. Tracebacks call it by its `name` in the blueprint."""
    linecache.cache[name] = (len(source), None, source.decode("utf-8", "replace").splitlines(True), name)
    module = types.ModuleType(module_name)
    module.__file__ = path
    sys.modules[module_name] = module
    eval(compile(source, name, "exec", 0, True), module.__dict__)
    return module


def main():
    # type: () -> None
    """The arguments are the script's path, and its name in the blueprint."""
    path, name = sys.argv[1:3]
    sys.argv[:] = [path]
    with open(path, "rb") as script:
        source = script.read()
    try:
        load(source, name, "__main__", path)
    except SystemExit as ending:
        if ending.code:
            raise
    workflows = sys.modules.get("cloudify.workflows")
    if workflows:
        workflows.ctx.finish()
