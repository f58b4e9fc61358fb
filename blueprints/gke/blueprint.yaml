tosca_definitions_version: cloudify_dsl_1_5

description: |
  A GKE cluster with a node pool, a workload and a Helm release, in one run.

  It needs Helm on PATH, and a service account's key: `ctl secrets set gcp_credentials --file KEY.json`.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-gcp-plugin
  - plugin:cloudify-kubernetes-plugin
  - plugin:cloudify-helm-plugin

inputs:
  zone:
    type: string
    default: europe-west1-b
  cluster_name:
    type: string
    default: ctl-example
  workers:
    type: integer
    default: 2
  namespace:
    type: string
    description: An existing namespace.
    default: default
  greeting:
    type: string
    default: Hello from GKE
  image:
    type: string
    description: Any image that has busybox's `sh` and `httpd`.
    default: busybox:1.37

dsl_definitions:
  google: &google
    auth: { get_secret: gcp_credentials }
    zone: { get_input: zone }
  kubernetes: &kubernetes
    authentication:
      gcp_service_account: { get_secret: gcp_credentials }
    configuration:
      api_options:
        host: { concat: ["https://", { get_attribute: [cluster, endpoint] }] }
        ssl_ca_cert: { get_attribute: [cluster, masterAuth, clusterCaCertificate] }

node_templates:
  cluster:
    type: cloudify.nodes.gcp.KubernetesCluster
    properties:
      client_config: *google
      name: { get_input: cluster_name }

  pool:
    type: cloudify.nodes.gcp.KubernetesNodePool
    properties:
      client_config: *google
      name: workers
      cluster_id: { get_input: cluster_name }
      additional_settings:
        initialNodeCount: { get_input: workers }
        config: { machineType: e2-small }
    relationships:
      - { type: cloudify.relationships.depends_on, target: cluster }

  helm:
    type: cloudify.nodes.helm.Binary
    properties:
      use_existing_resource: true

  page:
    type: cloudify.nodes.helm.Release
    properties:
      client_config: *kubernetes
      resource_config:
        name: page
        chart: chart
        set_values:
          - { name: greeting, value: { get_input: greeting } }
        flags:
          - { name: namespace, value: { get_input: namespace } }
    relationships:
      - { type: cloudify.helm.relationships.run_on_host, target: helm }
      - { type: cloudify.relationships.depends_on, target: cluster }

  web:
    type: cloudify.nodes.kubernetes.resources.FileDefinedResource
    properties:
      client_config: *kubernetes
      options:
        namespace: { get_input: namespace }
      file:
        resource_path: web.yaml
        template_variables:
          image: { get_input: image }
    relationships:
      - { type: cloudify.relationships.depends_on, target: cluster }
      - { type: cloudify.relationships.depends_on, target: pool }
      - { type: cloudify.relationships.depends_on, target: page }

outputs:
  connect:
    description: Points kubectl at the cluster.
    value:
      concat:
        ["gcloud container clusters get-credentials ", { get_input: cluster_name }, " --zone ", { get_input: zone }]
  open:
    description: Serves the page at http://127.0.0.1:8080.
    value: { concat: ["kubectl --namespace ", { get_input: namespace }, " port-forward deployment/web 8080"] }
