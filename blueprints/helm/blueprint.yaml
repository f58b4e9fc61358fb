tosca_definitions_version: cloudify_dsl_1_5

description: |
  A web page on Kubernetes, from a Helm chart beside the blueprint.

  It needs Helm 3 or 4 on PATH, and uses the current context of your kubeconfig.
  Edit the chart or values.yaml, then run `ctl plan` and `ctl install` again.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-helm-plugin

inputs:
  namespace:
    description: An existing namespace
    type: string
    default: default
  greeting:
    type: string
    default: Hello from Helm
  image:
    description: Any image with BusyBox's httpd
    type: string
    default: busybox:1.37

node_templates:
  helm:
    type: cloudify.nodes.helm.Binary
    properties:
      use_existing_resource: true

  site:
    type: cloudify.nodes.helm.Release
    properties:
      client_config:
        configuration: {}
      resource_config:
        name: site
        chart: chart
        values_file: values.yaml
        set_values:
          - { name: greeting, value: { get_input: greeting } }
          - { name: image, value: { get_input: image } }
        flags:
          - { name: namespace, value: { get_input: namespace } }
    relationships:
      - type: cloudify.helm.relationships.run_on_host
        target: helm

outputs:
  revision:
    value: { get_attribute: [site, status_output, version] }
  forward:
    description: Run this, then open http://127.0.0.1:8080
    value: { concat: ["kubectl port-forward --namespace ", { get_input: namespace }, " service/site 8080:80"] }
