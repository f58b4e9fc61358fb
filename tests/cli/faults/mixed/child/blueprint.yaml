tosca_definitions_version: cloudify_dsl_1_5
imports: [cloudify/types/types.yaml, plugin:cloudify-kubernetes-plugin]
inputs: { namespace: {}, version: {}, word: {} }
node_templates:
  settings:
    type: cloudify.nodes.kubernetes.resources.ConfigMap
    properties:
      options: { namespace: { get_input: namespace } }
      definition:
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: of-child }
        data: { version: { get_input: version }, word: { get_input: word } }
