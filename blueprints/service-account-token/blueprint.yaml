tosca_definitions_version: cloudify_dsl_1_5

description: |
  A service account whose token is stored as a secret. It needs kubectl and python3.
  `ctl run-workflow refresh_and_store_token` reads your kubeconfig again, makes the token's Secret anew, and
  stores both, as `kubernetes_config` and `kubernetes_token`. The nodes have the names that it expects by default.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-kubernetes-plugin

inputs:
  namespace:
    type: string
    default: default
  account:
    type: string
    default: ctl-example

dsl_definitions:
  configuration: &configuration
    file_content: { get_attribute: [eks_cluster, kubeconf] }
  options: &options
    namespace: { get_input: namespace }

node_templates:
  # Stands for any cluster: a node of a cloud's cluster type renews its `kubeconf` in the same operation.
  eks_cluster:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        poststart: scripts/read-kubeconfig.py

  new_service_account:
    type: cloudify.nodes.kubernetes.resources.ServiceAccount
    properties:
      client_config: { configuration: *configuration }
      options: *options
      definition:
        metadata:
          name: { get_input: account }
    relationships:
      - { type: cloudify.relationships.depends_on, target: eks_cluster }

  secret:
    type: cloudify.nodes.kubernetes.resources.Secret
    properties:
      client_config: { configuration: *configuration }
      options: *options
      definition:
        type: kubernetes.io/service-account-token
        metadata:
          name: { concat: [{ get_input: account }, -token] }
          annotations:
            kubernetes.io/service-account.name: { get_input: account }
    relationships:
      - { type: cloudify.relationships.depends_on, target: new_service_account }

  store_token_and_kubeconfig:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/store.py
          inputs:
            kube_token: { get_attribute: [secret, kubernetes, data, token] }
            kube_config: { get_attribute: [eks_cluster, kubeconf] }
    relationships:
      - { type: cloudify.relationships.depends_on, target: secret }

capabilities:
  connection_details:
    value: *configuration
