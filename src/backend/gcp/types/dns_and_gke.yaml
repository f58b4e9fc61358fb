  # Cloud DNS and GKE.
  $.nodes.gcp.DNSZone:
    description: A managed DNS zone.
    runtime_properties:
      dnsName: { description: Its domain. }
      nameServers: { description: The servers to delegate to. }
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, dns_name: *text, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.dns.dns.create
          inputs:
            name: *name
            dns_name: { default: { get_property: [SELF, dns_name] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.dns.dns.delete
  $.nodes.gcp.DNSRecord:
    description: A record set in the zone that contains it.
    derived_from: $.nodes.Root
    properties:
      <<: *client
      type: { type: string, default: A }
      name: *text
      resources: *items
      ttl: { type: integer, default: 86400 }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.dns.record.create
          inputs:
            type: { default: { get_property: [SELF, type] } }
            name: *name
            resources: { default: { get_property: [SELF, resources] } }
            ttl: { default: { get_property: [SELF, ttl] } }
        delete: gcp_plugin.cloudify_gcp.dns.record.delete
  $.nodes.gcp.DNSAAAARecord:
    description: A record set of type AAAA.
    derived_from: $.nodes.gcp.DNSRecord
    properties: { type: { default: AAAA } }
  $.nodes.gcp.DNSMXRecord:
    description: A record set of type MX.
    derived_from: $.nodes.gcp.DNSRecord
    properties: { type: { default: MX } }
  $.nodes.gcp.DNSNSRecord:
    description: A record set of type NS.
    derived_from: $.nodes.gcp.DNSRecord
    properties: { type: { default: NS } }
  $.nodes.gcp.DNSTXTRecord:
    description: A record set of type TXT.
    derived_from: $.nodes.gcp.DNSRecord
    properties: { type: { default: TXT } }
  $.nodes.gcp.KubernetesCluster:
    description: A GKE cluster.
    runtime_properties:
      endpoint: { description: The host of its API server. }
      masterAuth: { description: 'Has `clusterCaCertificate`, in base64.' }
      gcp_kubernetes_cluster: { description: The whole cluster. }
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.container_engine.cluster.create
          inputs: { name: *name, additional_settings: *settings }
        start: gcp_plugin.cloudify_gcp.container_engine.cluster.start
        stop: gcp_plugin.cloudify_gcp.container_engine.cluster.stop
        delete: gcp_plugin.cloudify_gcp.container_engine.cluster.delete
  $.nodes.gcp.KubernetesNodePool:
    description: A node pool of a GKE cluster.
    runtime_properties: { gcp_kubernetes_node_pool: { description: The whole pool. } }
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, cluster_id: *needed, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.container_engine.node_pool.create
          inputs:
            name: *name
            cluster_id: &cluster_id { default: { get_property: [SELF, cluster_id] } }
            additional_settings: *settings
        start: gcp_plugin.cloudify_gcp.container_engine.node_pool.start
        stop: gcp_plugin.cloudify_gcp.container_engine.node_pool.stop
        delete: gcp_plugin.cloudify_gcp.container_engine.node_pool.delete
  $.nodes.gcp.KubernetesClusterMonitoring:
    description: Sets a cluster's monitoring service.
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      monitoring_service: { type: string, default: none }
      cluster_id: *needed
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.container_engine.monitoring.set_monitoring_service
          inputs:
            monitoring_service: { default: { get_property: [SELF, monitoring_service] } }
            cluster_id: *cluster_id
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.container_engine.monitoring.unset_monitoring_service
  $.nodes.gcp.KubernetesClusterlegacyAbac:
    description: Switches a cluster's legacy authorization.
    derived_from: $.nodes.Root
    properties: { <<: *resource, enabled: *off, cluster_id: *needed, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.container_engine.legacy_abac.enable_legacy_abac
          inputs:
            enabled: { default: { get_property: [SELF, enabled] } }
            cluster_id: *cluster_id
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.container_engine.legacy_abac.disable_legacy_abac
  $.nodes.gcp.KubernetesClusterNetworkPolicy:
    description: Enforces network policies in a cluster.
    derived_from: $.nodes.Root
    properties: { <<: *resource, network_policy_config: {}, cluster_id: *needed, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.container_engine.network_policy.enable_network_policy_addon
          inputs:
            network_policy_config: &network_policy_config { default: { get_property: [SELF, network_policy_config] } }
            cluster_id: *cluster_id
            additional_settings: *settings
        start:
          implementation: gcp_plugin.cloudify_gcp.container_engine.network_policy.create_network_policy_config
          inputs: { network_policy_config: *network_policy_config, additional_settings: *settings }
        stop: gcp_plugin.cloudify_gcp.container_engine.network_policy.delete_network_policy_config
        delete: gcp_plugin.cloudify_gcp.container_engine.network_policy.disable_network_policy_addon
