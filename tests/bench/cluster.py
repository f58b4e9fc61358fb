"""The benchmarks on the lab's API server. OpenTofu and its Kubernetes provider come from conda-forge."""

import functools
import json
import os
import shlex
import ssl
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import generate
from measure import CTL, Samples, conda_prefix, ctl_environment, workplace

HERE = Path(__file__).parent.absolute()
LAB = str(HERE.parent / "lab/lab")
TOFU, PROVIDER = "1.11.5", "3.1.0"
PHASES = ["install", "again", "uninstall"]


def start_lab(services="kube"):
    """Afresh, so that what one benchmark has left does not slow the next."""
    lab = shlex.quote(LAB)
    script = f'{lab} down; {lab} up {services}; eval "$({lab} env)"; env -0'
    listing = subprocess.check_output(["bash", "-ec", script], text=True)
    os.environ.update(entry.split("=", 1) for entry in listing.split("\0") if entry)


def request(path, body=None, group="api"):
    tls = ssl.create_default_context(cafile=os.environ["LAB_KUBE_CA"])
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    headers = {"Authorization": f"Bearer {os.environ['LAB_KUBE_TOKEN']}", "Content-Type": "application/json"}
    url = f"{os.environ['LAB_KUBE_SERVER']}/{group}/v1/namespaces{path}"
    return opener.open(urllib.request.Request(url, body and json.dumps(body).encode(), headers), timeout=60)


def new_namespace():
    """It is never deleted: the namespace controller would load the server during the next peer's turn."""
    return json.load(request("", {"metadata": {"generateName": "bench-"}}))["metadata"]["name"]


def manifests(count):
    document = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: cm-{0:05d}\ndata:\n  key: value-{0}\n"
    return "".join(map(document.format, range(count)))


# Each of these writes a tool's input into a new folder, and gives its command for each phase.


def ctl(folder, namespace, count):
    generate.config_maps(folder, count, namespace)
    return [[CTL, "install"], [CTL, "install"], [CTL, "uninstall"]]


def floor(folder, namespace, count):
    folder.mkdir()
    return [[sys.executable, "-S", HERE / "floor.py", namespace, str(count)]]


def kubectl(folder, namespace, count):
    folder.mkdir()
    (folder / "all.yaml").write_text(manifests(count))
    apply = ["kubectl", "-n", namespace, "apply", "--server-side", "--validate=false", "-f", "all.yaml"]
    return [apply, apply, ["kubectl", "-n", namespace, "delete", "--wait=false", "-f", "all.yaml"]]


def helm(program, folder, namespace, count):
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: bench\nversion: 0.1.0\n")
    (folder / "templates/all.yaml").write_text(manifests(count))
    return [[program, "-n", namespace, *words.split()] for words in ("install r .", "upgrade r .", "uninstall r")]


def tofu(folder, namespace, count):
    prefix = conda_prefix(f"tofu-{TOFU}-{PROVIDER}", [f"opentofu={TOFU}", f"terraform-provider-kubernetes={PROVIDER}"])
    folder.mkdir()
    # The mirror is the only way to install a provider, so `tofu init` contacts nothing.
    mirror = prefix / "plugins"
    (folder / "tofurc").write_text(f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n')
    os.environ["TF_CLI_CONFIG_FILE"] = str(folder / "tofurc")
    source = str(next(mirror.glob("*/*/kubernetes")).relative_to(mirror))
    resources = {
        f"n{number}": {
            "metadata": {"name": f"cm-{number:05d}", "namespace": namespace},
            "data": {"key": f"value-{number}"},
        }
        for number in range(count)
    }
    main = {
        "terraform": {"required_providers": {"kubernetes": {"source": source, "version": PROVIDER}}},
        "provider": {"kubernetes": {"config_path": os.environ["KUBECONFIG"]}},
        "resource": {"kubernetes_config_map_v1": resources},
    }
    (folder / "main.tf.json").write_text(json.dumps(main))
    subprocess.run([prefix / "bin/tofu", "init", "-input=false"], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return [[prefix / "bin/tofu", verb, "-auto-approve", "-input=false"] for verb in ("apply", "apply", "destroy")]


def take_turn(samples, name, prepare, count):
    namespace = new_namespace()
    with workplace() as work:
        folder = Path(work, "app")
        for phase, command in zip(PHASES, prepare(folder, namespace, count), strict=False):
            samples.time((name, phase), command, folder)
            items = json.load(request(f"/{namespace}/configmaps"))["items"]
            found = sum(item["metadata"]["name"].startswith("cm-") for item in items)
            assert found == (0 if phase == "uninstall" else count), f"{name}: {found} ConfigMaps after {phase}"


def config_maps(runs, without):
    start_lab()
    slow = {"helm3": functools.partial(helm, "helm3"), "helm4": functools.partial(helm, "helm4"), "tofu": tofu}
    take_turn(Samples(), "warm-up", floor, 200)
    samples = Samples()
    for run in range(runs):
        for name, prepare in ({"floor": floor, "ctl": ctl, "kubectl": kubectl} | (slow if run == 0 else {})).items():
            if name not in without:
                take_turn(samples, name, prepare, 1000)
    titles = ["Install 1,000 ConfigMaps", "The same, unchanged", "Uninstall them"]
    for phase, title, of_kubectl in zip(PHASES, titles, [0.6, 0.08, 0.6], strict=True):
        for peer, most in {"floor": 1.3, "kubectl": of_kubectl, "helm3": 1, "helm4": 1, "tofu": 1}.items():
            samples.report(title, ("ctl", phase), peer, (peer, phase), most)


def many_config_maps(runs: int, _without: list[str]) -> None:
    start_lab()
    samples = Samples()
    for _ in range(runs):
        take_turn(samples, "few", ctl, 1000)
        take_turn(samples, "many", ctl, 10000)
    take_turn(samples, "kubectl", kubectl, 10000)
    ours, theirs = (samples.mebibytes[name, "install"] for name in ("many", "kubectl"))
    work = f"Install 10,000 ConfigMaps ({ours:.0f} MiB, and kubectl {theirs:.0f})"
    samples.report(work, ("many", "install"), "ctl on 1,000", ("few", "install"), 12)


def watch(runs, _without):
    """From saving an edit to one of 200 nodes until the API server tells its watchers."""
    start_lab()
    samples, ours, theirs = Samples(), new_namespace(), new_namespace()
    with workplace() as work:
        folder, peer = generate.config_maps(Path(work, "app"), 200, ours), Path(work, "peer")
        apply = [word for word in kubectl(peer, theirs, 200)[0] if word != "--validate=false"]
        Samples().time("first", apply, peer)
        environment = os.environ | ctl_environment(work)
        command = [CTL, "install", "--watch"]
        with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as watching:
            for run in range(runs):
                next(line for line in watching.stderr if line.startswith("Watching"))
                edit = f"key: edit-{run}"
                (peer / "all.yaml").write_text(manifests(200).replace("key: value-100", edit))
                samples.time("kubectl", apply, peer)

                events = request(f"/{ours}/configmaps?watch=1&fieldSelector=metadata.name=cm-00100")
                before = json.loads(events.readline())["object"]["data"]["key"]
                text = (folder / "blueprint.yaml").read_text().replace(f"key: {before} ", f"{edit} ")
                started = time.monotonic()
                (folder / "blueprint.yaml").write_text(text)
                assert json.loads(events.readline())["object"]["data"]["key"] == f"edit-{run}"
                samples.seconds["ctl"].append(time.monotonic() - started)
            watching.terminate()
    samples.report("`--watch`: a save reaches the server, among 200", "ctl", "kubectl", "kubectl", 0.25)
