tosca_definitions_version: cloudify_dsl_1_5

description: |
  A web page on Kubernetes, in the cluster of your kubeconfig's current context.
  Edit the greeting or web.yaml and install again: only what changed is touched.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-kubernetes-plugin

inputs:
  namespace:
    type: string
    default: ctl-example
  greeting:
    type: string
    default: Hello from ctl
  replicas:
    type: integer
    default: 2
  image:
    type: string
    description: Any image that has busybox's `sh` and `httpd`.
    default: busybox:1.36

dsl_definitions:
  options: &options
    namespace: { get_input: namespace }

node_templates:
  namespace:
    type: cloudify.nodes.kubernetes.resources.Namespace
    properties:
      definition:
        metadata:
          name: { get_input: namespace }

  page:
    type: cloudify.nodes.kubernetes.resources.ConfigMap
    properties:
      options: *options
      definition:
        metadata:
          name: page
        data:
          index.html: { get_input: greeting }
    relationships:
      - { type: cloudify.relationships.contained_in, target: namespace }

  web:
    type: cloudify.nodes.kubernetes.resources.FileDefinedResource
    properties:
      options: *options
      file:
        resource_path: web.yaml
        template_variables:
          image: { get_input: image }
          replicas: { get_input: replicas }
          page_version: { get_attribute: [page, kubernetes, metadata, resource_version] }
    relationships:
      - { type: cloudify.relationships.contained_in, target: namespace }
      - { type: cloudify.relationships.depends_on, target: page }

outputs:
  cluster_ip:
    value: { get_attribute: [web, kubernetes, web.yaml#1, spec, cluster_ip] }
  open:
    description: Serves the page at http://127.0.0.1:8080.
    value: { concat: [kubectl --namespace, " ", { get_input: namespace }, " port-forward service/web 8080:80"] }
