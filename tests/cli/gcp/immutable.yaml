# For each kind of the manual's table that replaces anything: its API and collections in Google's discovery documents,
# and why each field that one of their methods seems to change is replaced all the same.
#   says: words of that document, which the test looks for.
#   see: any other source. A path is in GoogleCloudPlatform/magic-modules at d57784406a, from which Google makes its
#        Terraform provider, and which marks the field as immutable.
# With no `fields`, the citation is for all of them.
address: { api: compute, collections: [addresses, globalAddresses] }
backend service: &service
  api: compute
  collections: [backendServices, regionBackendServices]
  immutable:
    - { fields: [loadBalancingScheme], says: created for one type of load balancer cannot be used with another }
    - { fields: [network], see: mmv1/products/compute/RegionBackendService.yaml }
regional backend service: *service
cluster:
  api: container
  collections: [projects.locations.clusters]
  immutable:
    - fields: [autopilot.enabled, masterAuth.clientCertificateConfig]
      see: mmv1/third_party/terraform/services/container/resource_container_cluster.go.tmpl
node pool: { api: container, collections: [projects.locations.clusters.nodePools] }
disk:
  api: compute
  collections: [disks]
  immutable:
    - fields: [description, diskEncryptionKey, physicalBlockSizeBytes, sourceDisk, sourceImage, sourceSnapshot, type]
      see: mmv1/products/compute/Disk.yaml
DNS zone:
  api: dns
  collections: [managedZones]
  immutable:
    - { fields: [dnsName, reverseLookupConfig, serviceDirectoryConfig, visibility], see: mmv1/products/dns/ManagedZone.yaml }
firewall rule: &firewall
  api: compute
  collections: [firewalls]
  immutable:
    - { fields: [direction, network], see: 'https://cloud.google.com/firewall/docs/using-firewalls#updating_firewall_rules' }
security group rule: *firewall
forwarding rule: &forwarding
  api: compute
  collections: [forwardingRules, globalForwardingRules]
  immutable: [{ says: you can only patch the network_tier field }]
global forwarding rule: *forwarding
image:
  api: compute
  collections: [images]
  immutable: [{ says: 'Only the following fields can be modified: family, description, and architecture' }]
instance:
  api: compute
  collections: [instances]
  immutable:
    - fields:
        - confidentialInstanceConfig
        - hostname
        - instanceEncryptionKey
        - keyRevocationActionType
        - networkPerformanceConfig
        - reservationAffinity
      see: mmv1/third_party/terraform/services/compute/resource_compute_instance.go.tmpl
instance group: { api: compute, collections: [instanceGroups] }
network:
  api: compute
  collections: [networks]
  immutable: [{ says: Only routingConfig can be modified }]
peering:
  api: compute
  collections: [networks]
  immutable: [{ says: You can only modify the NetworkPeering.export_custom_routes field }]
route: { api: compute, collections: [routes] }
subnetwork:
  api: compute
  collections: [subnetworks]
  immutable:
    - { fields: [description, network, region], says: This field can be set only at resource creation time }
    - fields: [externalIpv6Prefix, internalIpv6Prefix, reservedInternalRange, resolveSubnetMask]
      see: mmv1/products/compute/Subnetwork.yaml
subscription:
  api: pubsub
  collections: [projects.subscriptions]
  immutable: [{ fields: [enableMessageOrdering, filter, topic], see: mmv1/products/pubsub/Subscription.yaml }]
topic: { api: pubsub, collections: [projects.topics] }
uptime check:
  api: monitoring
  collections: [projects.uptimeCheckConfigs]
  immutable:
    - fields: [checkerType, monitoredResource, resourceGroup, syntheticMonitor]
      see: mmv1/products/monitoring/UptimeCheckConfig.yaml
