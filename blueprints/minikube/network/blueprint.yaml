tosca_definitions_version: cloudify_dsl_1_5

description: Publishes the address of a host that already exists, for the minikube blueprint to use.

imports:
  - cloudify/types/types.yaml

inputs:
  host:
    type: string
    description: The name or address of the host, with `:PORT` if SSH is not on port 22.

node_templates:
  vm:
    type: cloudify.nodes.Compute
    properties:
      ip: { get_input: host }
      agent_config: { install_method: none }

capabilities:
  k8s_vm_ip:
    description: Where the host is.
    value: { get_property: [vm, ip] }
