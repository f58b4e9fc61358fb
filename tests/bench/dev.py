"""`ctl dev` beside Tilt, on the lab's real pods. Each has the same project of 20 workloads, and they take turns."""

import contextlib
import http.client
import json
import os
import shlex
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from cluster import LAB, new_namespace, request, start_lab
from measure import CTL, Samples, conda_prefix, ctl_environment, workplace

TILT = "0.36.3"
WORKLOADS, LEAST_RUNS, SAVES = 20, 9, 300
IDLE_SECONDS = 5
# Both tools build and deliver by this one line.
BUILD = (
    'buildah build -q --layers -t "$IMAGE" app && rm -f ../image.tar && '
    'buildah push -q "$IMAGE" "docker-archive:../image.tar:$IMAGE" && '
    f"{shlex.quote(LAB)} load ../image.tar"
)
SERVE = "echo {} >/www/version; trap exit TERM; httpd -f -p 80 -h /www & wait\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def workload(number, namespace, note=""):
    name, image = f"w{number}", "busybox:1.37" if number else f"example.com/{namespace}"
    metadata, labels = {"name": name, "namespace": namespace}, {"app": name}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": metadata | {"annotations": {"note": note}},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    }
    ports = {"selector": labels, "ports": [{"port": 80}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": ports}
    return f"---\n{json.dumps(deployment)}\n---\n{json.dumps(service)}\n"


def start_ctl(project):
    image = {
        "name": f"example.com/{project.namespace}",
        "context": "app",
        "command": BUILD,
        "deliver": "none",
        "sync": [{"from": "app/static", "to": "/www"}],
    }
    nodes = {"image": {"type": "ctl.nodes.Image", "properties": image}}
    for number in range(WORKLOADS):
        nodes[f"w{number}"] = {"type": "ctl.nodes.Manifests", "properties": {"path": f"k8s/{number}.yaml"}}
    nodes["w0"]["depends_on"] = ["image"]
    head = {"tosca_definitions_version": "cloudify_dsl_1_5", "imports": ["cloudify/types/types.yaml", "plugin:ctl"]}
    project.save("blueprint.yaml", json.dumps(head | {"node_templates": nodes}))
    return [CTL, "dev", *(f"--forward={port}:w{number}:80" for number, port in enumerate(project.ports))]


def start_tilt(project):
    options = "skips_local_docker=True, disable_push=True, live_update=[sync('app/static', '/www')]"
    build = BUILD.replace("$IMAGE", "$EXPECTED_REF")
    lines = [
        "version_settings(check_updates=False)",
        "allow_k8s_contexts(k8s_context())",
        f"custom_build('example.com/{project.namespace}', {build!r}, ['app'], {options})",
    ]
    for number, port in enumerate(project.ports):
        lines += [f"k8s_yaml('k8s/{number}.yaml')", f"k8s_resource('w{number}', port_forwards='{port}:80')"]
    project.save("Tiltfile", "\n".join(lines))
    tilt = conda_prefix(f"tilt-{TILT}", [f"tilt={TILT}"]) / "bin/tilt"
    return [tilt, "up", "--stream", "--host=127.0.0.1", f"--port={free_port()}"]


class Project:
    """One tool at work in a folder and a namespace of its own."""

    def __init__(self, stack, name, prepare):
        work = stack.enter_context(workplace())
        self.name, self.folder, self.namespace = name, Path(work, "shop"), new_namespace()
        self.ports, self.log = [free_port() for _ in range(WORKLOADS)], Path(work, "log")
        self.save("app/Dockerfile", 'FROM busybox:1.37\nCOPY static /www\nCOPY serve.sh /\nCMD ["sh", "/serve.sh"]\n')
        self.save("app/serve.sh", SERVE.format("first"))
        self.save("app/static/index.html", "ok")
        for number in range(WORKLOADS):
            self.save(f"k8s/{number}.yaml", workload(number, self.namespace))
        # Tilt looks for a Docker engine, which must not be this machine's.
        own = {"HOME": work, "TILT_DISABLE_ANALYTICS": "1", "DOCKER_HOST": f"unix://{work}/none"}
        environment, log = os.environ | ctl_environment(work) | own, stack.enter_context(self.log.open("w"))
        self.process = subprocess.Popen(
            prepare(self), cwd=self.folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        stack.callback(lambda: (self.process.terminate(), self.process.wait()))
        for number in range(WORKLOADS):
            self.until_served("/", "ok", number)

    def save(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def until_served(self, path, text, number=0):
        opener, deadline = urllib.request.build_opener(urllib.request.ProxyHandler({})), time.monotonic() + 180
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, http.client.HTTPException):
                if (
                    opener.open(f"http://127.0.0.1:{self.ports[number]}{path}", timeout=1).read().decode().strip()
                    == text
                ):
                    return
            time.sleep(0.01)
        sys.exit(f"{self.name} never served `{text}`:\n{self.log.read_text()[-3000:]}")

    # Each of these saves a file, and gives the seconds until the save has had its effect.

    def sync(self, text):
        started = time.monotonic()
        self.save("app/static/index.html", text)
        self.until_served("/", text)
        return time.monotonic() - started

    def rebuild(self, text):
        started = time.monotonic()
        self.save("app/serve.sh", SERVE.format(text))
        self.until_served("/version", text)
        return time.monotonic() - started

    def manifest(self, text):
        with request(
            f"/{self.namespace}/deployments?watch=1&fieldSelector=metadata.name=w10", group="apis/apps"
        ) as seen:
            seen.readline()
            started = time.monotonic()
            self.save("k8s/10.yaml", workload(10, self.namespace, text))
            next(line for line in seen if json.loads(line)["object"]["metadata"]["annotations"]["note"] == text)
            return time.monotonic() - started

    def mebibytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

    def processor_seconds(self):
        # This is how Linux numbers the clock of another process's processor time.
        return time.clock_gettime(~self.process.pid << 3 | 2)


def report_memory(work, own, peer, other, most):
    verdict = "met" if own / other <= most else "MISSED"
    print(
        f"| {work} | {own:.0f} MiB | {peer} | {other:.0f} MiB | {own / other:.3g} | {most:.3g}, {verdict} |", flush=True
    )


def loop(runs, _without):
    start_lab("pods builder")
    runs = max(runs, LEAST_RUNS)
    samples, memory = Samples(), {"ctl": [], "tilt": []}
    with contextlib.ExitStack() as stack:
        ours, theirs = both = [Project(stack, "ctl", start_ctl), Project(stack, "tilt", start_tilt)]
        # Each pause outlasts what the save before it has set going. The kubelet looks at its containers once a second,
        # so the saves are spread evenly over that second.
        for save, pause in [(Project.sync, 1), (Project.manifest, 2), (Project.rebuild, 6)]:
            time.sleep(5)
            for run in range(runs):
                for project in both:
                    samples.seconds[project.name, save].append(save(project, f"{save.__name__}-{run}"))
                    time.sleep(pause + run / runs)
        for _ in range(runs):
            before = [project.processor_seconds() for project in both]
            time.sleep(IDLE_SECONDS)
            for project, seconds in zip(both, before, strict=True):
                samples.seconds[project.name, "idle"].append(
                    (project.processor_seconds() - seconds) * 60 / IDLE_SECONDS
                )
                memory[project.name].append(project.mebibytes())
        for title, work, most in [
            ("A saved file to the served page, by sync", Project.sync, 0.5),
            ("A saved manifest to the API server", Project.manifest, 0.5),
            ("A saved source to the served page, by a rebuild", Project.rebuild, 1),
            ("Processor time in an idle minute", "idle", 0.5),
        ]:
            samples.report(title, ("ctl", work), "Tilt", ("tilt", work), most)
        report_memory("Memory", statistics.median(memory["ctl"]), "Tilt", statistics.median(memory["tilt"]), 0.5)

        theirs.process.terminate()
        sizes = []
        for number in range(SAVES):
            (ours.sync if number % 2 else ours.manifest)(f"save-{number}")
            sizes.append(ours.mebibytes())
        first, last = statistics.median(sizes[:50]), statistics.median(sizes[-50:])
        report_memory(f"Memory in the last 50 of {SAVES} saves", last, "the first 50", first, 1.1)
