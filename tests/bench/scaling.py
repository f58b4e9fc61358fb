"""Second installs whose processor time must grow no faster than the deployment."""

from pathlib import Path
from typing import NamedTuple

import generate
from local import rounds
from measure import CTL, Samples

MOST_FOR_FOUR_TIMES = 6

BALANCED = """  web:
    type: cloudify.nodes.Root
    capabilities: { scalable: { properties: { default_instances: { get_input: count } } } }
  balancer:
    type: cloudify.nodes.Root
    relationships: [{ type: cloudify.relationships.connected_to, target: web }]
inputs: { count: { type: integer } }
"""

READERS = """  image:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: create.sh, inputs: { store: { get_input: version } } }
  worker:
    type: cloudify.nodes.Root
    capabilities: { scalable: { properties: { default_instances: { get_input: count } } } }
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: create.sh, inputs: { read: { get_attribute: [image, version] } } }
    relationships: [{ type: cloudify.relationships.depends_on, target: image }]
inputs: { count: { type: integer }, version: { default: one } }
"""
STORE = '#!/bin/sh\n[ -z "$store" ] || ctx instance runtime-properties version "$store"\n'


class Case(NamedTuple):
    work: str
    nodes: str
    count: int
    options: list[str]
    # What the second install must report, and how many more of them there are than `count`.
    verb: str
    more: int


CASES = [
    Case("An unchanged node linked to 20,000 others", BALANCED, 20000, [], "unchanged", 1),
    Case("Shrinking 40,000 linked instances to one", BALANCED, 40000, ["-i", "count=1"], "deleted", -1),
    Case("2,000 mid-run replacements", READERS, 2000, ["-i", "version=two"], "replaced", 1),
]


def measure(samples: Samples, case: Case, count: int, work: Path) -> None:
    folder = generate.write(work / "app", [case.nodes], STORE)
    samples.time("first", [CTL, "install", "-q", "-i", f"count={count}"], folder)
    assert f"{count + case.more} {case.verb}" in samples.time(count, [CTL, "install", "-q", *case.options], folder)


def second_installs(runs: int, _without: list[str]) -> None:
    for case in CASES:
        samples, quarter = Samples(), case.count // 4
        for count in (quarter, case.count):
            for _, folder in rounds(runs):
                measure(samples, case, count, folder)
        work, peer = f"{case.work}, processor time", f"ctl on {quarter:,}"
        samples.report(work, case.count, peer, quarter, MOST_FOR_FOUR_TIMES, of_processor=True)
