tosca_definitions_version: cloudify_dsl_1_5
imports:
  - https://cloudify.co/spec/cloudify/7.0.0/types.yaml
  - traced-types.yaml

node_templates:
  flaky:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/attempt.sh
          inputs: { mode: flaky }
          max_retries: 2
          retry_interval: 0.1
  broken:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/attempt.sh
          inputs: { mode: broken }
          max_retries: 2
          retry_interval: 0.1
  polling:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/attempt.sh
          inputs: { mode: polling }
          max_retries: 2
          retry_interval: 0.1
  forever:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/attempt.sh
          inputs: { mode: forever }
          max_retries: 2
          retry_interval: 0.1
  abort:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/attempt.sh
          inputs: { mode: abort }
          max_retries: 2
          retry_interval: 0.1
  slow:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/attempt.sh
          inputs: { mode: slow }
          max_retries: 2
          retry_interval: 0.1
          timeout: 5
