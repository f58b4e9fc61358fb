tosca_definitions_version: cloudify_dsl_1_5

description: A settings file, made from its inputs and from its parent's capability.

imports:
  - cloudify/types/types.yaml

inputs:
  folder: { type: string }
  password: { type: string }

dsl_definitions:
  - &file { concat: [{ get_input: folder }, /service.conf] }

node_templates:
  settings:
    type: cloudify.nodes.ApplicationModule
    interfaces:
      cloudify.interfaces.lifecycle:
        create: &write
          implementation: write-settings.sh
          inputs:
            file: *file
            stage: { get_environment_capability: stage }
            password: { get_input: password }
        update: *write
        delete:
          implementation: remove-settings.sh
          inputs:
            file: *file

capabilities:
  settings:
    value: *file
