tosca_definitions_version: cloudify_dsl_1_5
description: |
  A web shop for `ctl dev`: an image, a chart, manifests and a smoke test.

  It needs a local cluster, Helm, and Docker, Podman or Buildah.
imports: [cloudify/types/types.yaml, plugin:ctl]

inputs:
  namespace: { type: string, default: shop }

node_templates:
  image:
    type: ctl.nodes.Image
    properties:
      name: example.com/shop
      context: app
      sync: [{ from: app/static, to: /www }]
  stock:
    type: ctl.nodes.Chart
    properties: { chart: charts/stock, namespace: { get_input: namespace }, values: { items: [tea, mugs] } }
  web:
    type: ctl.nodes.Manifests
    properties: { path: k8s, namespace: { get_input: namespace } }
    depends_on: [image, stock]
  smoke:
    type: ctl.nodes.Command
    properties:
      run: sh smoke.sh
      env: { CTL_DEPLOYMENT: { get_sys: [deployment, id] } }
      sources: [smoke.sh]
      after_changes: true
    depends_on: [web]
