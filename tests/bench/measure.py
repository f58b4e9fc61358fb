"""Timing commands, and printing their ratios."""

import collections
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CTL = os.environ["CTL"]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ctl-bench")


def workplace():
    """On the disk of the home directory, where a commit costs what it does for a user."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE)


def conda_prefix(name, packages):
    """Fetches the packages from conda-forge, the first time."""
    prefix = CACHE / name
    if not (prefix / "bin").exists():
        create = ["micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, *packages], check=True)
    return prefix


def ctl_environment(folder):
    return {"CTL_STATE": f"{folder}/.state", "XDG_CONFIG_HOME": f"{folder}/.config"}


class Samples:
    def __init__(self):
        self.seconds = collections.defaultdict(list)
        self.processor_seconds = collections.defaultdict(list)
        self.mebibytes = collections.defaultdict(float)

    def time(self, name, command, folder, environment=None):
        environment = os.environ | ctl_environment(folder.parent) | (environment or {})
        with tempfile.TemporaryFile("w+") as log:
            started = time.monotonic()
            child = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            _, child.returncode, usage = os.wait4(child.pid, 0)
            self.seconds[name].append(time.monotonic() - started)
            self.processor_seconds[name].append(usage.ru_utime + usage.ru_stime)
            self.mebibytes[name] = max(self.mebibytes[name], usage.ru_maxrss / 1024)
            log.seek(0)
            output = log.read()
        if child.returncode:
            sys.exit(f"{command} failed:\n{output[-2000:]}")
        return output

    def report(self, work, ours, peer, theirs, most, of_processor=False):
        """`most` is the largest ratio that meets the target."""
        if theirs not in self.seconds:
            return
        times = self.processor_seconds if of_processor else self.seconds
        own, other = (statistics.median(times[name]) for name in (ours, theirs))
        verdict = "met" if own / other <= most else "MISSED"
        print(
            f"| {work} | {own:.3f} s | {peer} | {other:.3f} s | {own / other:.3g} | {most:.3g}, {verdict} |", flush=True
        )
