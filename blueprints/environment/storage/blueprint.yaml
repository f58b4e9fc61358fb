tosca_definitions_version: cloudify_dsl_1_5

description: A private folder, published as a capability.

imports:
  - cloudify/types/types.yaml

node_templates:
  folder:
    type: cloudify.nodes.Volume
    interfaces:
      cloudify.interfaces.lifecycle:
        create: make-folder.sh
        delete:
          implementation: remove-folder.sh
          inputs:
            folder: { get_attribute: [SELF, path] }

capabilities:
  folder:
    value: { get_attribute: [folder, path] }
