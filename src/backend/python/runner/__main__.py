"""Runs a task of a plugin. It is given the folder with the code, and `run`, `serve FOLDER` or `check TASK...`."""

from __future__ import annotations

import collections
import contextlib
import os
import site
import sys
import traceback
from typing import Any, NoReturn

import ctl_connection as ctl
import ctl_fork
import ctl_library
import ctl_manager
import ctl_reads
from ctl_library import cloudify


def call_task(context: dict[str, Any], arguments: dict[str, Any]) -> Any:
    dispatch = cloudify("dispatch")
    if context["type"] == "operation":
        return dispatch.OperationHandler(context, [], arguments).handle()
    import ctl_workflows

    return ctl_workflows.run(context, arguments)


def conclude() -> int:
    ctl.call("extension", request="end")
    return 0


def report(error: BaseException) -> int:
    """The library calls every unknown error recoverable, so the exception's own classes decide."""
    exceptions = cloudify("exceptions")
    cause = getattr(error, "wrapped_exc", error)
    if isinstance(cause, (exceptions.RecoverableError, exceptions.NonRecoverableError)):
        reasons = [str(one.get("message", "")) for one in cause.causes if isinstance(one, dict)]
        message = ": ".join([str(cause)] + [reason for reason in reasons if reason not in str(cause)])
        after = getattr(cause, "retry_after", None)
        is_retry = isinstance(cause, exceptions.RecoverableError)
        ctl.call("raise", message=message, retry=is_retry, retry_after=None if after is None else float(after))
        return conclude()
    ctl.call("extension", request={"crash": getattr(error, "wrapped_tb", None) or traceback.format_exc()})
    return 1


def run(address: str) -> int:
    ctl.connect(address)
    orders = ctl.call("extension", request="begin")
    context = orders["context"]
    context.update(rest_host=[ctl.HOST], rest_port=ctl.port, execution_token=ctl.token)
    os.environ.update(orders["variables"], REST_PROTOCOL="http", REST_HOST=ctl.HOST, REST_PORT=str(ctl.port))
    # The library wants a certificate's file to exist, even with no TLS.
    os.environ["LOCAL_REST_CERT_FILE"] = __file__
    try:
        result = call_task(context, orders["arguments"])
    except BaseException as error:  # noqa: BLE001 - whatever ends the plugin is its verdict
        return report(error)
    if result is not None:
        ctl.post({"args": ["returns", result]})
    return conclude()


def check(tasks: list[str]) -> None:
    """Prints each reason why some of the tasks cannot be imported."""
    failures = collections.defaultdict(list)
    for task in tasks:
        try:
            with contextlib.redirect_stdout(sys.stderr):
                cloudify("utils").get_func(task)
        except Exception as error:  # noqa: BLE001 - a plugin's module can raise anything
            failures[str(error.__context__ or error).partition("\n")[0]].append(task)
    for reason, failed in failures.items():
        print(f"{len(failed)} of {len(tasks)} tasks cannot be imported, such as `{failed[0]}`: {reason}")


def end(status: int) -> NoReturn:
    """A thread that the plugin has left running must not keep the operation open."""
    os._exit(status)


def main() -> NoReturn:
    code, command, *rest = sys.argv[1:]
    sys.path.insert(1, code)
    site.addsitedir(code)
    ctl_manager.stand_in()
    ctl_library.adapt()
    ctl_reads.watch()
    if command == "check":
        check(rest)
        end(0)
    if command == "serve":
        ctl_fork.serve(rest[0], run)
        end(0)
    end(run(sys.stdin.readline()))


main()
