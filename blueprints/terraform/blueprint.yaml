tosca_definitions_version: cloudify_dsl_1_5

description: |
  A Terraform module that writes a page and makes up a password. It needs OpenTofu or Terraform, and no cloud account.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-terraform-plugin

inputs:
  folder: { type: string, default: /tmp/ctl-terraform-site }
  greeting: { type: string, default: Hello }

node_templates:
  site:
    type: cloudify.nodes.terraform.Module
    properties:
      resource_config:
        source: { location: site }
        variables:
          folder: { get_input: folder }
          greeting: { get_input: greeting }

outputs:
  page: { value: { get_attribute: [site, outputs, page, value] } }
  password: { value: { get_attribute: [site, outputs, password, value] } }
