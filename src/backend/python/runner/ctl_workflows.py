"""Runs a plugin's workflow. Its operations are ctl's to run, natively or not, so no message queue is needed."""

from __future__ import annotations

from typing import Any

import ctl_connection as ctl
from ctl_library import cloudify

# With these a Manager keeps a graph, to resume it.
STORING = ("get_tasks_graph", "store_tasks_graph", "store_operation", "update_operation", "remove_operation")


def _execute_operation(
    context: Any,
    operation: str,
    node_instance: Any,
    operations: dict[str, Any],
    related_node_instance: Any = None,
    kwargs: dict[str, Any] | None = None,
    allow_kwargs_override: bool = False,
    send_task_events: bool = True,
) -> Any:
    if operation not in operations:
        return cloudify("workflows.tasks").NOPLocalWorkflowTask(context)
    instance, link = node_instance.id, None
    if related_node_instance is not None:
        other = related_node_instance.id
        is_source = any(relationship.target_id == other for relationship in node_instance.relationships)
        instance, link = (instance, [other, "source"]) if is_source else (other, [instance, "target"])

    def execute() -> Any:
        order = {"operation": operation, "inputs": kwargs or {}, "allow_override": bool(allow_kwargs_override)}
        try:
            return ctl.call("execute", instance=instance, link=link, **order)
        except ctl.Refused as refusal:
            raise cloudify("exceptions").NonRecoverableError(str(refusal)) from None

    # ctl has already made the operation's own retries.
    return context.local_task(
        execute, name=operation, info=operation, total_retries=0, send_task_events=send_task_events
    )


def _refuse_modification(*_args: Any, **_kwargs: Any) -> None:
    message = "ctl does not support `start_modification`; its own `scale` workflow changes the number of instances"
    raise cloudify("exceptions").NonRecoverableError(message)


def run(context: dict[str, Any], arguments: dict[str, Any]) -> None:
    library = cloudify("workflows.workflow_context")
    library._WorkflowContextBase._execute_operation = _execute_operation
    library.WorkflowDeploymentContext.start_modification = _refuse_modification
    for name in STORING:
        setattr(library._WorkflowContextBase, name, lambda *_args, **_kwargs: None)

    # Its `handle` would poll a Manager.
    handler = cloudify("dispatch").WorkflowHandler(context, [], arguments)
    arguments["ctx"] = handler.ctx
    with cloudify("state").current_workflow_ctx.push(handler.ctx, arguments):
        handler.get_func()
        outcome = handler._execute_workflow_function()
    if "error" in outcome:
        raise outcome["error"]
