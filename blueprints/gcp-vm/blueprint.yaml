tosca_definitions_version: cloudify_dsl_1_5

description: |
  A web server on a Google Cloud machine, in a network of its own.

  It uses your application-default credentials: `gcloud auth application-default login`.
  Edit the machine type, the ports or startup.sh and install again: they change in place.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-gcp-plugin

inputs:
  project:
    type: string
    description: The id of the project, which pays for the machine.
  region:
    type: string
    default: europe-west1
  zone:
    type: string
    default: europe-west1-b
  machine_type:
    type: string
    default: e2-small
  ssh_from:
    type: string
    description: The addresses that may connect by SSH.
    default: 0.0.0.0/0

dsl_definitions:
  google: &google
    project: { get_input: project }
    zone: { get_input: zone }

node_templates:
  network:
    type: cloudify.nodes.gcp.Network
    properties:
      client_config: *google
      auto_subnets: false

  subnet:
    type: cloudify.nodes.gcp.SubNetwork
    properties:
      client_config: *google
      region: { get_input: region }
      subnet: 10.10.0.0/24
    relationships:
      - { type: cloudify.relationships.gcp.contained_in_network, target: network }

  firewall:
    type: cloudify.nodes.gcp.SecurityGroup
    properties:
      client_config: *google
      rules:
        - { allowed: { tcp: [80] }, sources: [0.0.0.0/0] }
        - { allowed: { tcp: [22] }, sources: [{ get_input: ssh_from }] }
    relationships:
      - { type: cloudify.relationships.connected_to, target: network }

  key:
    type: cloudify.nodes.gcp.KeyPair
    properties:
      client_config: *google
      user: admin
      private_key_path: ~/.ssh/ctl-gcp-vm

  vm:
    type: cloudify.nodes.gcp.Instance
    properties:
      client_config: *google
      agent_config: { install_method: none }
      instance_type: { get_input: machine_type }
      image_id: projects/debian-cloud/global/images/family/debian-12
      external_ip: true
      use_public_ip: true
      startup_script: { type: file, script: startup.sh }
    relationships:
      - { type: cloudify.relationships.gcp.instance_contained_in_network, target: subnet }
      - { type: cloudify.relationships.gcp.instance_connected_to_keypair, target: key }
      - { type: cloudify.relationships.gcp.instance_connected_to_security_group, target: firewall }

outputs:
  url:
    description: Answers a minute or so after the machine starts.
    value: { concat: ["http://", { get_attribute: [vm, ip] }] }
  login:
    value: { concat: ["ssh -i ~/.ssh/ctl-gcp-vm admin@", { get_attribute: [vm, ip] }] }
