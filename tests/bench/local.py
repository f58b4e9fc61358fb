"""The benchmarks that need no server. Cloudify's `cfy` comes from PyPI.

`cfy` downloads Cloudify's types.yaml for each command, unless CFY_TYPES names a local copy.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import generate
from measure import CACHE, CTL, Samples, workplace

CFY_PACKAGES = ["cloudify==7.0.5", "cloudify-common==7.0.5", "PyYAML==6.0.2", "setuptools<80"]
MOST_MEBIBYTES = 200


def time_cfy(samples, arguments, folder, variables=None):
    programs = CACHE / "cfy/bin"
    if not (programs / "cfy").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "-q", "--disable-pip-version-check", *CFY_PACKAGES], check=True)
    home = folder.parent / "cfy"
    (home / ".cloudify/profiles").mkdir(parents=True)
    config = {"colors": False, "logging": {"filename": str(home / "log"), "loggers": {"cloudify.cli.main": "info"}}}
    if types := os.environ.get("CFY_TYPES"):
        config["import_resolver"] = {"parameters": {"rules": [{generate.TYPES: Path(types).absolute().as_uri()}]}}
    (home / ".cloudify/config.yaml").write_text(json.dumps(config))
    environment = {"CFY_WORKDIR": str(home), "PATH": f"{programs}:{os.environ['PATH']}"}
    samples.time("cfy", [programs / "cfy", *arguments], folder, environment | (variables or {}))


def rounds(runs):
    """A new folder, and so a new store, for each run."""
    for run in range(runs):
        with workplace() as work:
            yield run, Path(work)


def validate(runs, without):
    samples = Samples()
    for run, work in rounds(runs):
        for shape in (generate.wide, generate.chain):
            for count in (1000, 10000):
                folder = shape(work / f"{shape.__name__}{count}", count)
                samples.time(folder.name, [CTL, "validate"], folder)
        if run == 0 and "cfy" not in without:
            time_cfy(samples, ["blueprints", "validate", "blueprint.yaml"], work / "wide1000")
    samples.report("Validate 1,000 nodes", "wide1000", "`cfy blueprints validate`", "cfy", 1 / 300)
    for shape in ("wide", "chain"):
        samples.report(f"Validate 10,000 nodes, {shape}", f"{shape}10000", "ctl on 1,000", f"{shape}1000", 12)


def scripts(runs, _without):
    samples = Samples()
    for _, work in rounds(runs):
        folder = generate.scripts(work / "app", 1000)
        samples.time("xargs", ["sh", "-c", "seq 1000 | xargs -n1 -P32 ./create.sh"], folder)
        assert "1000 created" in samples.time("install", [CTL, "install"], folder)
        assert "1000 unchanged" in samples.time("again", [CTL, "install"], folder)
    samples.report("Install 1,000 script nodes", "install", "`xargs -P32`", "xargs", 1.4)
    samples.report("The same, unchanged", "again", "`xargs -P32`", "xargs", 0.5)


def layers(runs, without):
    samples = Samples()
    for run, work in rounds(runs):
        folder = generate.layers(work / "app", 100)
        assert "100 created" in samples.time("install", [CTL, "install"], folder)
        if run == 0 and "cfy" not in without:
            time_cfy(samples, ["install", "-b", "app", "blueprint.yaml"], folder)
    samples.report("Install 100 nodes in 10 layers, each calling `ctx`", "install", "`cfy install`", "cfy", 1 / 100)


def growth(runs, _without):
    for shape in (generate.wide, generate.chain):
        samples = Samples()
        for count in (1000, 10000):
            for _, work in rounds(runs):
                assert f"{count} created" in samples.time(count, [CTL, "install"], shape(work / "app", count))
        peak = samples.mebibytes[10000]
        memory = f"{peak:.0f} MiB, {'under' if peak < MOST_MEBIBYTES else 'MISSING'} {MOST_MEBIBYTES}"
        samples.report(f"Install 10,000 empty nodes, {shape.__name__} ({memory})", 10000, "ctl on 1,000", 1000, 12)
