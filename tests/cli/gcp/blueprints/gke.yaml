node_templates:
  cluster:
    type: cloudify.nodes.gcp.KubernetesCluster
    properties: { name: main }
  cluster_again:
    type: cloudify.nodes.gcp.KubernetesCluster
    properties: { name: main }
    relationships: &after_cluster [{ type: cloudify.relationships.depends_on, target: cluster }]
  pool:
    type: cloudify.nodes.gcp.KubernetesNodePool
    properties: { name: workers, cluster_id: main, additional_settings: { initialNodeCount: 2 } }
    relationships: *after_cluster
  cluster_monitoring:
    type: cloudify.nodes.gcp.KubernetesClusterMonitoring
    properties: { cluster_id: main, monitoring_service: monitoring.googleapis.com/kubernetes }
    relationships: *after_cluster
  abac:
    type: cloudify.nodes.gcp.KubernetesClusterlegacyAbac
    properties: { cluster_id: main, enabled: true }
    relationships: *after_cluster
  network_policy:
    type: cloudify.nodes.gcp.KubernetesClusterNetworkPolicy
    properties: { cluster_id: main, network_policy_config: { enabled: true, provider: CALICO } }
    relationships: *after_cluster
  account:
    type: cloudify.nodes.gcp.Gcp
    relationships: *after_cluster
