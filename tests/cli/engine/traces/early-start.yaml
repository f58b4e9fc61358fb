tosca_definitions_version: cloudify_dsl_1_5
imports:
  - https://cloudify.co/spec/cloudify/7.0.0/types.yaml

node_types:
  Timed:
    derived_from: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/plain.sh
          inputs: &inputs
            who: { default: { get_attribute: [ SELF, node_instance_id ] } }
            pause: { default: 0 }
            op: { default: create }
        start: { implementation: scripts/plain.sh, inputs: { <<: *inputs, op: { default: start } } }
        stop: { implementation: scripts/plain.sh, inputs: { <<: *inputs, op: { default: stop } } }

node_templates:
  slow:
    type: Timed
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { inputs: { pause: 1 } }
        start: { inputs: { pause: 1 } }
  early:
    type: Timed
    interfaces:
      cloudify.interfaces.lifecycle:
        stop: { inputs: { pause: 1 } }
    relationships:
      - type: cloudify.relationships.depends_on_lifecycle_operation
        target: slow
        properties: { operation: create }
  late:
    type: Timed
    relationships:
      - { type: cloudify.relationships.depends_on, target: slow }
