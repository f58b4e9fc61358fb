"""Runs the benchmarks that are named, or all. Each figure is the median of the runs; peers take turns in a run."""

import argparse
import os
import platform

import cluster
import dev
import large
import local
import plugins
import scaling
import terraform

BENCHMARKS = {
    "validate": local.validate,
    "scripts": local.scripts,
    "layers": local.layers,
    "plugins": plugins.operations,
    "growth": local.growth,
    "scaling": scaling.second_installs,
    "instances": large.instances,
    "properties": large.properties,
    "edits": large.edits,
    "kubernetes": cluster.config_maps,
    "kubernetes-large": cluster.many_config_maps,
    "watch": cluster.watch,
    "dev": dev.loop,
    "terraform": terraform.module,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--runs", type=int, default=5)
parser.add_argument("--without", default="", metavar="PEERS", help="slow peers to leave out, such as cfy,tofu")
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark {unknown.pop()}")

print(f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; median of {options.runs} runs\n")
print("| Work | ctl | Peer | Its time | ctl / peer | Target |\n" + "|---" * 6 + "|")
for name in options.names or BENCHMARKS:
    BENCHMARKS[name](options.runs, options.without.split(","))
