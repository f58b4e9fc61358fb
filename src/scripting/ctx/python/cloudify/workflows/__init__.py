"""`ctx` and `parameters` for a workflow that is mapped to a script."""

from .. import _client
from .._context import Common, logger
from .._stored import Attributes
from .tasks_graph import Graph, Task

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional, Set


class Relationship(object):
    def __init__(self, source, facts):
        # type: (Instance, Dict[str, Any]) -> None
        self.node_instance = source
        self.target_id = facts["target"]
        self.relationship = NodeRelationship(facts)

    @property
    def target_node_instance(self):
        # type: () -> Optional[Instance]
        return ctx.get_node_instance(self.target_id)

    def execute_source_operation(self, operation, kwargs=None, allow_kwargs_override=False, **_options):
        # type: (str, Any, bool, **Any) -> Task
        return self.node_instance.execute_operation(
            operation, kwargs, allow_kwargs_override, _link=[self.target_id, "source"]
        )

    def execute_target_operation(self, operation, kwargs=None, allow_kwargs_override=False, **_options):
        # type: (str, Any, bool, **Any) -> Task
        return self.node_instance.execute_operation(
            operation, kwargs, allow_kwargs_override, _link=[self.target_id, "target"]
        )


class NodeRelationship(object):
    def __init__(self, facts):
        # type: (Dict[str, Any]) -> None
        self.target_id = facts["target_node"]
        self.type = facts["type"]
        self.type_hierarchy = facts["type_hierarchy"]

    @property
    def target_node(self):
        # type: () -> Optional[Node]
        return ctx.get_node(self.target_id)

    def is_derived_from(self, type_name):
        # type: (str) -> bool
        return type_name in self.type_hierarchy


class Node(object):
    def __init__(self, described):
        # type: (Dict[str, Any]) -> None
        self.id = described["node"]["id"]
        self.type = described["node"]["type"]
        self.type_hierarchy = described["node"]["type_hierarchy"]
        self.operations = {name: {"operation": name} for name in described["operations"]}
        by_target = {link["target_node"]: link for link in described["relationships"]}
        self.relationships = [NodeRelationship(link) for link in by_target.values()]
        self.instances = []  # type: List[Instance]
        self._host = described["host"]

    @property
    def properties(self):
        # type: () -> Any
        return _client.call("properties", instance=self.instances[0].id)

    @property
    def number_of_instances(self):
        # type: () -> int
        return len(self.instances)

    @property
    def host_node(self):
        # type: () -> Optional[Node]
        host = ctx.get_node_instance(self._host)
        return host.node if host else None

    def has_operation(self, operation):
        # type: (str) -> bool
        return any(("." + name).endswith("." + operation) for name in self.operations)


class Instance(object):
    def __init__(self, node, described):
        # type: (Node, Dict[str, Any]) -> None
        self.id = described["instance"]["id"]
        self.index = described["instance"]["index"]
        self.scaling_groups = described["instance"]["scaling_groups"]
        self.node = node
        self.node_id = node.id
        self.host_id = described["host"]
        self.relationships = [Relationship(self, facts) for facts in described["relationships"]]
        self.logger = logger()
        self._container = described["container"]

    @property
    def state(self):
        # type: () -> Any
        return _client.call("describe", instance=self.id)["instance"]["state"]

    @property
    def runtime_properties(self):
        # type: () -> Any
        return _client.call("runtime_properties", instance=self.id)

    @property
    def contained_instances(self):
        # type: () -> List[Instance]
        return [other for other in ctx.node_instances if other._container == self.id]

    def get_contained_subgraph(self):
        # type: () -> Set[Instance]
        return {self}.union(*[inner.get_contained_subgraph() for inner in self.contained_instances])

    def execute_operation(self, operation, kwargs=None, allow_kwargs_override=False, _link=None, **_options):
        # type: (str, Any, bool, Any, **Any) -> Task
        fields = {"operation": operation, "inputs": kwargs or {}, "allow_override": bool(allow_kwargs_override)}
        return ctx.task(lambda: _client.call("execute", instance=self.id, link=_link, **fields))

    def set_state(self, state):
        # type: (str) -> Task
        return ctx.task(lambda: _client.call("set_state", instance=self.id, state=state))

    def get_state(self):
        # type: () -> Task
        return ctx.task(lambda: self.state)

    def send_event(self, event, **_options):
        # type: (Any, **Any) -> Task
        return ctx.task(lambda: _client.words("send_event", self.id + ": " + _client.text(event)))


class Context(Common):
    def __init__(self):
        # type: () -> None
        self._graph = None  # type: Optional[Graph]
        self._started = []  # type: List[Task]
        self.refresh_node_instances()

    def refresh_node_instances(self):
        # type: () -> None
        self.nodes = []  # type: List[Node]
        self.node_instances = []  # type: List[Instance]
        self._nodes = {}  # type: Dict[str, Node]
        for described in _client.call("instances"):
            node = self.get_node(described["node"]["id"])
            if node is None:
                node = self._nodes[described["node"]["id"]] = Node(described)
                self.nodes.append(node)
            node.instances.append(Instance(node, described))
            self.node_instances.append(node.instances[-1])
        self._instances = {instance.id: instance for instance in self.node_instances}

    def get_node(self, node_id):
        # type: (str) -> Optional[Node]
        return self._nodes.get(node_id)

    def get_node_instance(self, node_instance_id):
        # type: (str) -> Optional[Instance]
        return self._instances.get(node_instance_id)

    def graph_mode(self):
        # type: () -> Graph
        self._graph = self._graph or Graph()
        return self._graph

    def task(self, work):
        # type: (Callable[[], Any]) -> Task
        """Outside graph mode a task starts as it is made."""
        task = Task(work)
        if self._graph is None:
            self._started.append(task.apply_async())
        return task

    def send_event(self, event, **_options):  # type: ignore[override]
        # type: (Any, **Any) -> Task
        return self.task(lambda: _client.words("send_event", event))

    def finish(self):
        # type: () -> None
        """A task that the script never waited for can still fail the workflow."""
        for task in self._started:
            if not task.was_awaited:
                task.get()


ctx = Context()
parameters = Attributes(_client.hello()["inputs"])
