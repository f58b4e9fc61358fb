tosca_definitions_version: cloudify_dsl_1_5

description: |
  Your kubeconfig's current cluster, as an environment for other blueprints. It needs kubectl and python3.
  It makes a service account that is an administrator of the cluster, and publishes its token.
  Install a blueprint that reads these capabilities with `--parent local-cluster`.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-kubernetes-plugin

inputs:
  namespace:
    type: string
    description: Where the service account goes.
    default: default
  account:
    type: string
    default: ctl-environment

node_templates:
  account:
    type: cloudify.nodes.kubernetes.resources.FileDefinedResource
    properties:
      options:
        namespace: { get_input: namespace }
      file:
        resource_path: account.yaml
        template_variables:
          namespace: { get_input: namespace }
          account: { get_input: account }

  cluster:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: &publish
          implementation: scripts/publish.py
          inputs:
            issued: { get_attribute: [account, kubernetes, account.yaml#2, data] }
        update: *publish
    relationships:
      - { type: cloudify.relationships.depends_on, target: account }

capabilities:
  kubernetes_cluster_host:
    value: &host { get_attribute: [cluster, host] }
  token:
    value: &token { get_attribute: [cluster, token] }
  ssl_ca_cert:
    value: &authority { get_attribute: [cluster, ssl_ca_cert] }
  endpoint:
    value: *host
  connection_details:
    description: The same, as the `configuration` of a `client_config`.
    value:
      api_options: { host: *host, api_key: *token, ssl_ca_cert: *authority }

labels:
  csys-obj-type:
    values: [environment]
