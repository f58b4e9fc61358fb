tosca_definitions_version: cloudify_dsl_1_5

description: |
  Docker and minikube on a Debian-like or RHEL-like host of yours, over SSH.

  The login needs sudo without a password. The cluster's API is opened on the host's port 8443.
    ctl install network -i host=203.0.113.7
    ctl secrets set ssh_key --file ~/.ssh/id_ed25519
    ctl install -i user=ubuntu

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-fabric-plugin

inputs:
  network_deployment_id:
    type: string
    description: The deployment whose capability `k8s_vm_ip` is the host.
    default: network
  user:
    type: string
    default: centos

dsl_definitions:
  - &host { get_attribute: [network, capabilities, k8s_vm_ip] }
  - &script fabric.fabric_plugin.tasks.run_script
  - &remote
    fabric_env: { host: *host, user: { get_input: user }, key: { get_secret: ssh_key } }
    HOST_VM_IP: *host

node_templates:
  network:
    type: cloudify.nodes.SharedResource
    properties:
      resource_config:
        deployment: { id: { get_input: network_deployment_id } }

  docker:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: *script, inputs: { <<: *remote, script_path: scripts/install-docker.sh } }
        configure: { implementation: *script, inputs: { <<: *remote, script_path: scripts/configure-docker.sh } }
        start: { implementation: *script, inputs: { <<: *remote, script_path: scripts/start-docker.sh } }
        stop: { implementation: *script, inputs: { <<: *remote, script_path: scripts/stop-docker.sh } }
    relationships:
      - { type: cloudify.relationships.depends_on, target: network }

  minikube:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: *script, inputs: { <<: *remote, script_path: scripts/install-minikube.sh } }
        configure:
          implementation: *script
          inputs: { <<: *remote, script_path: scripts/forward-port-to-minikube.sh }
        start: { implementation: *script, inputs: { <<: *remote, script_path: scripts/start-minikube.sh } }
        poststart: { implementation: *script, inputs: { <<: *remote, script_path: scripts/load-config.py } }
        stop: { implementation: *script, inputs: { <<: *remote, script_path: scripts/stop-minikube.sh } }
        delete:
          implementation: *script
          inputs: { <<: *remote, script_path: scripts/forward-port-to-minikube.sh, process: { args: [remove] } }
    relationships:
      - { type: cloudify.relationships.depends_on, target: docker }

capabilities:
  endpoint:
    description: The cluster's API server.
    value: { get_attribute: [minikube, endpoint] }
  config:
    description: A kubeconfig, in the shape that a Kubernetes node's `client_config.configuration` takes.
    value:
      file_content: { get_attribute: [minikube, config] }
