tosca_definitions_version: cloudify_dsl_1_5

description: A parent with two child deployments and a generated password. It runs on this machine.

imports:
  - cloudify/types/types.yaml

inputs:
  stage:
    type: string
    default: dev

node_templates:
  password:
    type: cloudify.nodes.PasswordSecret
    properties:
      length: 16
      secret_name: { concat: [{ get_sys: [deployment, id] }, -password] }

  storage:
    type: cloudify.nodes.Component
    properties:
      resource_config:
        blueprint: { blueprint_archive: storage }
        deployment:
          id: { concat: [{ get_sys: [deployment, id] }, -storage] }

  service:
    type: cloudify.nodes.Component
    properties:
      resource_config:
        blueprint: { blueprint_archive: service }
        deployment:
          id: { concat: [{ get_sys: [deployment, id] }, -service] }
          inputs:
            folder: { get_attribute: [storage, capabilities, folder] }
            # The child gets a reference, and reads the secret each time that it needs it.
            password: { get_attribute: [password, password] }
    relationships:
      - { type: cloudify.relationships.depends_on, target: storage }
      - { type: cloudify.relationships.depends_on, target: password }

capabilities:
  stage:
    description: Children read this with `get_environment_capability`.
    value: { get_input: stage }

outputs:
  settings:
    description: The file that the service was given.
    value: { get_attribute: [service, capabilities, settings] }
