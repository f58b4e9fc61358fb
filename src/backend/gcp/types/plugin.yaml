# The GCP plugin. The files of this folder are joined into one document, so anchors carry over.
dsl_definitions:
  - &text { type: string, default: '' }
  - &off { type: boolean, default: false }
  - &blank { default: '' }
  - &table { default: {} }
  - &items { default: [] }
  - &needed { type: string }
  - &client
    client_config: { default: {}, description: 'Has `auth`, `project`, `zone` and `network`.' }
    gcp_config: { default: {}, description: The older name of `client_config`. }
  - &raw { default: {}, description: "More fields of the request, as Google's API names them." }
  - &linked { selfLink: { description: Its URL. Every other field that Google returns is stored too. } }
  - &resource { <<: *client, use_external_resource: *off, resource_id: *text }

plugins:
  gcp_plugin:
    executor: central_deployment_agent
    package_name: cloudify-gcp-plugin
    package_version: 1.9.8
    properties:
      auth: { type: string }
      project: { type: string }
      zone: { type: string }
      network: { type: string }

aliases:
  $.gcp.nodes.*: $.nodes.gcp.*
  $.gcp.project: $.nodes.gcp.project
  $.gcp.relationships.*: $.relationships.gcp.*

workflows:
  discover_and_deploy:
    mapping: gcp_plugin.cloudify_gcp.workflows.discover.discover_and_deploy
    availability_rules: { node_instances_active: [all, partial], node_types_required: [$.nodes.gcp.Gcp] }
    parameters:
      node_id: *text
      resource_types: { type: list, default: [projects.zones.clusters] }
      blueprint_id: { type: string, default: existing-gke-cluster }

node_types:
