"""Tells ctl what a playbook does. It lies beside the playbook twice: as a callback, and as an action."""

from __future__ import annotations

import fcntl
import json
import os
import signal
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.plugins.callback import CallbackBase
from ansible.release import __version__

# These succeed without logging in.
LOCAL_ACTIONS = {
    "add_host",
    "assert",
    "cloudify_runtime_property",
    "debug",
    "fail",
    "group_by",
    "include",
    "include_role",
    "include_tasks",
    "include_vars",
    "meta",
    "pause",
    "set_fact",
    "set_stats",
}
LAST_LINES = 5


def tell(event: str, **fields: Any) -> None:
    line = json.dumps(dict(fields, event=event), default=str).encode() + b"\n"
    # Each worker is a process, and a long line is not written at once.
    with open(os.environ["CTL_ANSIBLE_LOCK"]) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            with open(int(os.environ["CTL_ANSIBLE_EVENTS"]), "wb", closefd=False) as pipe:
                pipe.write(line)
        except BrokenPipeError:
            # ctl has died, so no other task may start.
            os.killpg(int(os.environ.get("CTL_ANSIBLE_GROUP", "0")), signal.SIGTERM)


def part(result: Any, name: str) -> Any:
    """Before 2.19 the parts of a result had only private names."""
    return getattr(result, name) if hasattr(result, name) else getattr(result, "_" + name)


def reasons(returned: dict[str, Any]) -> list[str]:
    """A loop has one for each item that failed."""
    items = [item for item in returned.get("results", []) if isinstance(item, dict) and item.get("failed")]
    if items:
        return [reason for item in items for reason in reasons(item)]
    errors = str(returned.get("stderr") or returned.get("module_stderr") or "").splitlines()
    message = returned.get("msg") or returned.get("censored") or returned.get("reason") or ""
    if not message and returned.get("failed_when_result"):
        message = "its `failed_when` holds"
    return [text for text in [str(message).strip(), *errors[-LAST_LINES:]] if text]


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "ctl_events"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_start(self, playbook: Any) -> None:
        # Workers may be in groups of their own.
        os.environ["CTL_ANSIBLE_GROUP"] = str(os.getpgrp())
        tell("start", version=__version__)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        tell("task", name=task.get_name())

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        tell("task", name=task.get_name())

    def v2_playbook_on_no_hosts_matched(self) -> None:
        tell("no_hosts")

    def report(self, result: Any, status: str, lines: list[str]) -> None:
        task = part(result, "task")
        action = task.action.rsplit(".", 1)[-1]
        tell(
            "result",
            status=status,
            host=part(result, "host").get_name(),
            task=task.get_name(),
            place=task.get_path() or "",
            message="\n".join(lines),
            is_gathering=action == "gather_facts",
            is_remote=action not in LOCAL_ACTIONS and not task.delegate_to,
        )

    def v2_runner_on_ok(self, result: Any) -> None:
        returned, task = part(result, "result"), part(result, "task")
        said = []
        if task.action.rsplit(".", 1)[-1] == "debug":
            name = task.args.get("var", "msg")
            said = [str(one[name]) for one in returned.get("results", [returned]) if name in one]
        if task.get_name() == os.environ["CTL_ANSIBLE_FACTS_TASK"]:
            tell("facts", facts=returned.get("ansible_facts", {}))
        self.report(result, "changed" if returned.get("changed") else "ok", said)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.report(result, "ignored" if ignore_errors else "failed", reasons(part(result, "result")))

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.report(result, "skipped", [])

    def v2_runner_on_unreachable(self, result: Any) -> None:
        returned = part(result, "result")
        lost = [item for item in returned.get("results", []) if item.get("unreachable")] or [returned]
        self.report(result, "unreachable", reasons(lost[0]))

    def v2_on_file_diff(self, result: Any) -> None:
        returned = part(result, "result")
        for one in returned.get("results", [returned]):
            diffs = one.get("diff") or []
            for diff in diffs if isinstance(diffs, list) else [diffs]:
                if one.get("changed") and diff.get("before") != diff.get("after"):
                    path = one.get("dest") or one.get("path") or diff.get("before_header") or diff.get("after_header")
                    before, after = (as_text(diff.get(side)) for side in ("before", "after"))
                    tell("diff", host=part(result, "host").get_name(), path=str(path), before=before, after=after)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        tell("stats", hosts={host: stats.summarize(host) for host in sorted(stats.processed)})


def as_text(side: Any) -> Any:
    return side.decode(errors="replace") if isinstance(side, bytes) else side


class ActionModule(ActionBase):  # type: ignore[misc]
    """`cloudify_runtime_property`. It tells ctl by itself, since `no_log` would keep its result from the callback."""

    _requires_connection = False

    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        arguments, own = self._task.args, os.environ["CTL_ANSIBLE_INSTANCE"]
        if (arguments.get("node_instance_id") or own) != own:
            return {"failed": True, "msg": "ctl stores runtime properties only on " + own}
        if not arguments.get("path"):
            return {"failed": True, "msg": "`path` is required"}
        tell("property", path=str(arguments["path"]), value=arguments.get("value"))
        return {"changed": True}
