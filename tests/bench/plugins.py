"""The operations of a small Python plugin, beside `cfy install` of the same blueprint. Its libraries come from PyPI."""

import sys

import generate
from local import rounds, time_cfy
from measure import CACHE, CTL, Samples

COUNT = 100
DECLARATION = "plugins:\n  small: {executor: central_deployment_agent, source: small}\n"
CREATE = "    interfaces:\n      cloudify.interfaces.lifecycle:\n        create: small.small_plugin.create\n"
SETUP = 'from setuptools import setup\nsetup(name="small-plugin", version="1.0", py_modules=["small_plugin"])\n'
PLUGIN = """
def create(ctx, **_):
    ctx.instance.runtime_properties["type"] = ctx.node.type
    ctx.logger.info("created")
"""


def write(folder):
    generate.write(folder, (generate.node(number, CREATE) for number in range(COUNT)), imports=DECLARATION)
    (folder / "plugins/small").mkdir(parents=True)
    (folder / "plugins/small/setup.py").write_text(SETUP)
    (folder / "plugins/small/small_plugin.py").write_text(PLUGIN)
    return folder


def operations(runs, without):
    # `cfy` runs on this Python too.
    samples, built = Samples(), {"XDG_CACHE_HOME": str(CACHE / "plugins"), "CTL_PYTHON": sys.executable}
    for run, work in rounds(runs):
        folder = write(work / "app")
        if run == 0:
            # Neither side's time holds the building of its environment.
            samples.time("build", [CTL, "install", "--only", "n0", "--state", work / "other"], folder, built)
        assert f"{COUNT} created" in samples.time("install", [CTL, "install"], folder, built)
        if run == 0 and "cfy" not in without:
            path = {"PYTHONPATH": str(folder / "plugins/small")}
            time_cfy(samples, ["install", "-b", "app", "blueprint.yaml"], folder, path)
    samples.report(f"{COUNT} operations of a small Python plugin", "install", "`cfy install`", "cfy", 1 / 10)
