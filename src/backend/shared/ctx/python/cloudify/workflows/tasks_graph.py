"""Tasks, and graphs that order them. ctl runs the operations; a thread here waits for each."""

import threading

MYPY = False
if MYPY:
    from typing import Any, Callable, List, Optional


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
            self._result = self._work()
        except Exception as error:
            self._error = error

    def apply_async(self):
        # type: () -> Task
        if self._thread is None:
            self._thread = threading.Thread(target=self._run)
            self._thread.start()
        return self

    def get(self):
        # type: () -> Any
        self.was_awaited = True
        self.apply_async()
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
        if task not in self.tasks:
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
        # type: (List[Task]) -> List[Any]
        """Each task that is not a graph, with all such tasks that come before it."""
        leaves = []
        for task in self.tasks:
            before = outer + [leaf for earlier in task.after for leaf in _inside(earlier)]
            leaves.extend(task._leaves(before) if isinstance(task, Graph) else [(task, before)])
        return leaves

    def execute(self):
        # type: () -> None
        """A failure stops what depends on it, and is raised once the rest has ended."""
        waiting = self._leaves([])
        done = []  # type: List[Task]
        errors = []  # type: List[Exception]
        running = []  # type: List[Task]
        changed = threading.Condition()

        def watch(task):
            # type: (Task) -> None
            try:
                task.get()
                done.append(task)
            except Exception as error:
                errors.append(error)
            with changed:
                running.remove(task)
                changed.notify()

        with changed:
            while True:
                for entry in [entry for entry in waiting if all(task in done for task in entry[1])]:
                    waiting.remove(entry)
                    running.append(entry[0])
                    threading.Thread(target=watch, args=entry[:1]).start()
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
