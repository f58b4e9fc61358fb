"""Writes large blueprints. Each depends on its arguments alone."""

TYPES = "https://cloudify.co/spec/cloudify/7.0.0/types.yaml"
HEADER = f"tosca_definitions_version: cloudify_dsl_1_5\nimports:\n  - {TYPES}\n"
CREATE = "    interfaces:\n      cloudify.interfaces.lifecycle:\n        create:\n          implementation: create.sh\n"
LAYERS = 10


def write(folder, nodes, script=None, imports=""):
    folder.mkdir(parents=True)
    (folder / "blueprint.yaml").write_text(f"{HEADER}{imports}node_templates:\n{''.join(nodes)}")
    if script:
        (folder / "create.sh").write_text(script)
        (folder / "create.sh").chmod(0o755)
    return folder


def node(number, body="", after=()):
    links = "".join(f"      - type: cloudify.relationships.depends_on\n        target: n{other}\n" for other in after)
    return f"  n{number}:\n    type: cloudify.nodes.Root\n{body}" + (links and f"    relationships:\n{links}")


def wide(folder, count):
    return write(folder, map(node, range(count)))


def chain(folder, count):
    return write(folder, (node(number, after=[number - 1] if number else []) for number in range(count)))


def scripts(folder, count):
    return write(folder, (node(number, CREATE) for number in range(count)), "#!/bin/sh\nexit 0\n")


def layers(folder, count):
    """Each node depends on two of the layer before, and fails unless it is given what the first of them stored."""
    width = count // LAYERS

    def layered(number):
        layer, column = divmod(number, width)
        after = [(layer - 1) * width + (column + step) % width for step in (0, 1) if layer]
        upstream = f"{{ get_attribute: [n{after[0]}, out] }}" if after else "ready"
        return node(number, f"{CREATE}          inputs:\n            upstream: {upstream}\n", after)

    script = '#!/bin/sh\nset -e\ntest "$upstream" = ready\nctx instance runtime-properties out ready\n'
    return write(folder, map(layered, range(count)), script)


def config_maps(folder, count, namespace):
    def config_map(number):
        return (
            f"  n{number}:\n    type: cloudify.nodes.kubernetes.resources.ConfigMap\n    properties:\n"
            f"      options: {{ namespace: {namespace} }}\n      definition:\n        apiVersion: v1\n"
            f"        kind: ConfigMap\n        metadata: {{ name: cm-{number:05d} }}\n"
            f"        data: {{ key: value-{number} }}\n"
        )

    return write(folder, map(config_map, range(count)), imports="  - plugin:cloudify-kubernetes-plugin\n")
