"""Very large deployments and records, each beside a tenth of its size."""

import resource
from pathlib import Path

import generate
from local import rounds
from measure import CTL, Samples

MOST_FOR_TEN_TIMES = 12
FLEET = """  fleet:
    type: cloudify.nodes.Root
    capabilities: { scalable: { properties: { default_instances: { get_input: count } } } }
  one:
    type: cloudify.nodes.Root
    interfaces: { cloudify.interfaces.lifecycle: { create: { implementation: create.sh, inputs: { word: old } } } }
inputs: { count: { type: integer } }
"""
SHELL = """#!/bin/sh
value=$(printf x%0999d 0)
for n in $(seq COUNT); do ctx instance runtime-properties "key$n" "$value"; done
"""
PYTHON = """from cloudify import ctx
for n in range(COUNT):
    ctx.instance.runtime_properties[str(n)] = "x" * 1000
"""


def fleet(work: Path) -> Path:
    return generate.write(work / "app", [FLEET], "#!/bin/sh\n")


def instances(runs: int, _without: list[str]) -> None:
    samples = Samples()
    for count in (10000, 100000):
        for _, work in rounds(runs):
            assert f"{count} created" in samples.time(count, [CTL, "install", "-i", f"count={count - 1}"], fleet(work))
    work_done = f"Install 100,000 instances ({samples.mebibytes[100000]:.0f} MiB, of at most 300)"
    samples.report(work_done, 100000, "ctl on 10,000", 10000, MOST_FOR_TEN_TIMES)


def properties(runs: int, _without: list[str]) -> None:
    for language, script, text in [("shell", "create.sh", SHELL), ("Python", "create.py", PYTHON)]:
        samples = Samples()
        for count in (200, 2000):
            for _, work in rounds(runs):
                folder = generate.write(work / "app", [generate.node(0, generate.CREATE.replace("create.sh", script))])
                (folder / script).write_text(text.replace("COUNT", str(count)))
                samples.time(count, [CTL, "install"], folder)
        samples.report(f"A {language} script stores 2,000 properties of 1 kB", 2000, "200", 200, MOST_FOR_TEN_TIMES)


def mebibytes_written() -> float:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_oublock / 2048


def edits(_runs: int, _without: list[str]) -> None:
    """What reaches the disk, by the kernel's count."""
    for _, work in rounds(1):
        samples, folder = Samples(), fleet(work)
        samples.time("first", [CTL, "install", "-q", "-i", "count=40000"], folder)
        edited = (folder / "blueprint.yaml").read_text().replace("word: old", "word: new")
        for change, name, text in [("An added README", "README.md", "A fleet"), ("An edit", "blueprint.yaml", edited)]:
            (folder / name).write_text(text)
            before = mebibytes_written()
            samples.time(change, [CTL, "install", "-q"], folder)
            print(f"| {change} among 40,000 instances | writes {mebibytes_written() - before:.2f} MiB | | | | 2 MiB |")
