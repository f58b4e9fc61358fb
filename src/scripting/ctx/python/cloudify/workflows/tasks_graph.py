"""Tasks, and graphs that order them. ctl runs the operations; a thread here waits for each."""

import threading

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, List, Optional, Set

# Each task that is under way holds a socket here and another in ctl.
_SOCKETS = threading.Semaphore(128)


class Task(object):
    def __init__(self, work):
        # type: (Callable[[], Any]) -> None
        self.after = []  # type: List[Task]
        self.was_awaited = False
        self._work = work
        self._result = None
        self._error = None  # type: Optional[Exception]
        self._thread = None  # type: Optional[threading.Thread]

    def _run(self):
        # type: () -> None
        try:
            with _SOCKETS:
                self._result = self._work()
        except Exception as error:  # noqa: BLE001 - `get` raises it again.
            self._error = error

    def apply_async(self):
        # type: () -> Task
        if self._thread is None:
            self._thread = threading.Thread(target=self._run)
            self._thread.start()
        return self

    def get(self):
        # type: () -> Any
        if not self.was_awaited:
            self.apply_async()
        self.was_awaited = True
        if self._thread:
            self._thread.join()
        if self._error:
            raise self._error
        return self._result


class forkjoin(object):
    """Tasks that run at once, as one step of a sequence."""

    def __init__(self, *tasks):
        # type: (*Task) -> None
        self.tasks = tasks


class Sequence(object):
    def __init__(self, graph):
        # type: (Graph) -> None
        self._graph = graph
        self._last = []  # type: List[Task]

    def add(self, *steps):
        # type: (*Any) -> None
        for step in steps:
            tasks = list(step.tasks) if isinstance(step, forkjoin) else [step]
            for task in tasks:
                self._graph.add_task(task)
                task.after.extend(self._last)
            self._last = tasks or self._last


class Graph(Task):
    """A graph is a task too, so that it can be part of another."""

    def __init__(self):
        # type: () -> None
        Task.__init__(self, self.execute)
        self.tasks = []  # type: List[Task]

    def add_task(self, task):
        # type: (Task) -> None
        self.tasks.append(task)

    def add_dependency(self, later, earlier):
        # type: (Task, Task) -> None
        later.after.append(earlier)

    def sequence(self):
        # type: () -> Sequence
        return Sequence(self)

    def subgraph(self, _name):
        # type: (str) -> Graph
        inner = Graph()
        self.add_task(inner)
        return inner

    def _leaves(self, outer):
        # type: (Set[Task]) -> Dict[Task, Set[Task]]
        """Each task that is not a graph, with the tasks of that kind that it waits for."""
        leaves = {}  # type: Dict[Task, Set[Task]]
        for task in self.tasks:
            before = outer.union(*[_inside(earlier) for earlier in task.after])
            leaves.update(task._leaves(before) if isinstance(task, Graph) else {task: before})
        return leaves

    def execute(self):
        # type: () -> None
        """A failure stops what depends on it, and is raised once the rest has ended."""
        waiting = self._leaves(set())
        done = set()  # type: Set[Task]
        running = set()  # type: Set[Task]
        errors = []  # type: List[Exception]
        changed = threading.Condition()

        def run(task):
            # type: (Task) -> None
            if not task.was_awaited:
                task._run()
            with changed:
                task.was_awaited = True
                running.remove(task)
                if task._error:
                    errors.append(task._error)
                else:
                    done.add(task)
                changed.notify()

        with changed:
            while True:
                for task in [task for task, before in waiting.items() if before <= done]:
                    del waiting[task]
                    running.add(task)
                    threading.Thread(target=run, args=[task]).start()
                if not running:
                    break
                changed.wait()
        if errors:
            raise errors[0]
        if waiting:
            raise RuntimeError("some tasks wait for each other, or for a task that is not in the graph")


def _inside(task):
    # type: (Task) -> List[Task]
    if not isinstance(task, Graph):
        return [task]
    return [leaf for inner in task.tasks or task.after for leaf in _inside(inner)]
