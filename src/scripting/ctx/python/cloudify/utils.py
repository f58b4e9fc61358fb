"""The helpers that scripts import."""

import os
import random
import string
import traceback

from .exceptions import CommandExecutionError, CommandExecutionException

MYPY = False
if MYPY:
    import logging
    from typing import Any, Dict, Optional


def id_generator(size=6, chars=string.ascii_uppercase + string.digits):
    # type: (int, str) -> str
    source = random.SystemRandom()
    return "".join([source.choice(chars) for _ in range(size)])


def exception_to_error_cause(exception, tb):
    # type: (BaseException, Any) -> Dict[str, str]
    lines = traceback.format_exception(type(exception), exception, tb)
    return {"type": type(exception).__name__, "message": str(exception), "traceback": "".join(lines)}


def setup_logger(logger_name, logger_level=20, handlers=None, remove_existing_handlers=True, **options):
    # type: (str, int, Any, bool, **Any) -> logging.Logger
    """With no `handlers`, it writes to standard output, which is the step's log. The default level is INFO."""
    import logging
    import sys

    found = logging.getLogger(logger_name)
    if remove_existing_handlers:
        del found.handlers[:]
    for handler in handlers or [logging.StreamHandler(sys.stdout)]:
        handler.setFormatter(
            logging.Formatter(options.get("logger_format") or "[%(levelname)s] [%(name)s] %(message)s")
        )
        found.addHandler(handler)
    found.setLevel(logger_level)
    found.propagate = options.get("propagate", True)
    return found


def create_temp_folder():
    # type: () -> str
    import tempfile

    return tempfile.mkdtemp()


def get_tenant_name():
    # type: () -> str
    return "default_tenant"


class CommandExecutionResponse(object):
    def __init__(self, command, std_out, std_err, return_code):
        # type: (Any, Optional[str], Optional[str], int) -> None
        self.command, self.std_out, self.std_err, self.return_code = command, std_out, std_err, return_code


class LocalCommandRunner(object):
    """Runs a program with no shell, on the machine that the script is on."""

    def __init__(self, logger=None, host="localhost"):
        # type: (Optional[logging.Logger], str) -> None
        self.logger, self.host = logger or setup_logger("LocalCommandRunner"), host

    def run(
        self,
        command,
        exit_on_failure=True,
        stdout_pipe=True,
        stderr_pipe=True,
        cwd=None,
        execution_env=None,
        encoding="utf-8",
    ):
        # type: (Any, bool, bool, bool, Optional[str], Optional[Dict[str, str]], str) -> CommandExecutionResponse
        import shlex
        import subprocess

        self.logger.debug("running %s", command)
        words = list(command) if isinstance(command, (list, tuple)) else shlex.split(command)
        output, errors = [subprocess.PIPE if is_kept else None for is_kept in (stdout_pipe, stderr_pipe)]
        variables = dict(os.environ, **(execution_env or {}))
        try:
            process = subprocess.Popen(words, stdout=output, stderr=errors, cwd=cwd, env=variables)
        except OSError as error:
            raise CommandExecutionError(command, str(error))
        said, complained = [
            None if raw is None else raw.decode(encoding, "replace").rstrip() for raw in process.communicate()
        ]
        if process.returncode:
            failure = CommandExecutionException(command, complained, said, process.returncode)
            if exit_on_failure:
                raise failure
            self.logger.error(failure)
        return CommandExecutionResponse(command, said, complained, process.returncode)
