# A node for each kind of resource, and two values for each field that changes in place. `fields.rs` explains the keys.
- kind: network
  type: Network
  key: global/networks/own
  properties: { name: own }
  from: { autoCreateSubnetworks: auto_subnets }
  fields:
    autoCreateSubnetworks: [true, false]
    enableUlaInternalIpv6: [false, true]
    mtu: [1460, 1500]
    networkFirewallPolicyEnforcementOrder: [AFTER_CLASSIC_FIREWALL, BEFORE_CLASSIC_FIREWALL]
    routingConfig: [{ routingMode: REGIONAL }, { routingMode: GLOBAL }]
- kind: subnetwork
  type: SubNetwork
  key: subnetworks/own
  properties: { name: own, region: us-east1 }
  relationship: { type: cloudify.relationships.gcp.contained_in_network, target: net }
  settings: input
  from: { ipCidrRange: subnet }
  fields:
    ipCidrRange: [10.1.0.0/24, 10.1.0.0/20]
    allowSubnetCidrRoutesOverlap: [false, true]
    enableFlowLogs: [false, true]
    ipCollection: [one, two]
    ipv6AccessType: [INTERNAL, EXTERNAL]
    logConfig: [{ enable: false }, { enable: true }]
    privateIpGoogleAccess: [false, true]
    privateIpv6GoogleAccess: [DISABLE_GOOGLE_ACCESS, ENABLE_OUTBOUND_VM_ACCESS_TO_GOOGLE]
    purpose: [PRIVATE, REGIONAL_MANAGED_PROXY]
    role: [BACKUP, ACTIVE]
    secondaryIpRanges: [[{ rangeName: pods, ipCidrRange: 10.8.0.0/16 }], [{ rangeName: more, ipCidrRange: 10.9.0.0/16 }]]
    stackType: [IPV4_ONLY, IPV4_IPV6]
- kind: route
  type: Route
  key: routes/own
  properties: { name: own, dest_range: 192.168.0.0/16 }
- kind: firewall rule
  type: FirewallRule
  key: firewalls/own
  properties: { name: own, allowed: { tcp: [22] } }
  from: { sourceRanges: sources, targetTags: target_tags }
  fields:
    sourceRanges: [[192.0.2.0/24], [10.0.0.0/8, 192.0.2.0/24]]
    targetTags: [[web], [db]]
    priority: [900, 800]
    disabled: [false, true]
    description: [one, two]
- kind: security group rule
  type: SecurityGroup
  key: firewalls/ctx-sg-own-from-a-to-tcp22
  properties: { name: own, rules: [{ allowed: { tcp: [22] }, sources: [a] }] }
- kind: address
  type: Address
  key: addresses/own
  properties: { name: own }
  fields: { labels: &labels [{ team: one }, { team: two }] }
- kind: instance
  type: Instance
  key: instances/own
  properties: { name: own, agent_config: { install_method: none }, image_id: projects/debian-cloud/global/images/family/debian-12 }
  from: { machineType: instance_type, canIpForward: can_ip_forward, tags: tags }
  shown:
    tags: { items: [new, own] }
    metadata: { items: [{ key: role, value: two }] }
    disks: [{ boot: true, autoDelete: true }, { deviceName: spare }]
  fields:
    labels: *labels
    metadata: [{ items: [{ key: role, value: one }] }, { items: [{ key: role, value: two }] }]
    deletionProtection: [true, false]
    description: [one, two]
    canIpForward: [false, true]
    resourcePolicies: [[regions/us-east1/resourcePolicies/one], [regions/us-east1/resourcePolicies/two]]
    shieldedInstanceIntegrityPolicy: [{ updateAutoLearnPolicy: false }, { updateAutoLearnPolicy: true }]
    tags: [[old], [new]]
    disks:
      - [{ boot: true, autoDelete: false }]
      - [{ boot: true, initializeParams: { diskSizeGb: '30' } }, { source: zones/us-east1-b/disks/spare, deviceName: spare }]
    networkInterfaces:
      - [{ network: global/networks/default }]
      - [{ network: global/networks/beside, aliasIpRanges: [{ ipCidrRange: 10.7.0.0/24 }], accessConfigs: [{ name: out }] }]
    machineType: [e2-small, e2-medium]
    minCpuPlatform: [Intel Skylake, Intel Ice Lake]
    guestAccelerators: [[{ acceleratorCount: 1 }], [{ acceleratorCount: 2 }]]
    scheduling: [{ onHostMaintenance: MIGRATE }, { onHostMaintenance: TERMINATE }]
    serviceAccounts: [[{ email: default, scopes: [one] }], [{ email: app@example.com, scopes: [two] }]]
    displayDevice: [{ enableDisplay: false }, { enableDisplay: true }]
    shieldedInstanceConfig: [{ enableSecureBoot: false }, { enableSecureBoot: true }]
    advancedMachineFeatures: [{ threadsPerCore: 1 }, { threadsPerCore: 2 }]
- kind: disk
  type: Volume
  key: disks/data
  properties: { name: data, image: projects/debian-cloud/global/images/family/debian-12 }
  from: { sizeGb: size }
  fields:
    labels: *labels
    sizeGb: [20, 30]
    accessMode: [READ_WRITE_SINGLE, READ_ONLY_MANY]
    provisionedIops: ['3000', '4000']
    provisionedThroughput: ['140', '200']
    resourcePolicies: [[regions/us-east1/resourcePolicies/one], [regions/us-east1/resourcePolicies/two]]
- kind: image
  type: Image
  key: images/own
  properties: { image_name: own, image_path: disk.tar.gz }
  fields: { labels: *labels, architecture: [X86_64, ARM64], description: [one, two], family: [one, two] }
- kind: instance group
  type: InstanceGroup
  key: instanceGroups/own
  properties: { name: own }
  from: { namedPorts: named_ports }
  fields: { namedPorts: [[{ name: http, port: 80 }], [{ name: http, port: 81 }]] }
- kind: health check
  type: HealthCheck
  key: httpHealthChecks/own
  properties: { name: own }
  from: { port: port }
  fields: { port: [8080, 9090], checkIntervalSec: [7, 9], requestPath: [/one, /two] }
- kind: backend service
  type: BackendService
  key: global/backendServices/own
  properties: { name: own }
  from: { healthChecks: health_check }
  shown: { healthChecks: [check-2] }
  fields: &service
    healthChecks: [global/httpHealthChecks/check-1, global/httpHealthChecks/check-2]
    timeoutSec: [10, 20]
    connectionDraining: [{ drainingTimeoutSec: 10 }, { drainingTimeoutSec: 20 }]
- kind: regional backend service
  type: RegionBackendService
  key: us-east1/backendServices/own
  properties: { name: own, region: us-east1 }
  from: { healthChecks: health_check }
  shown: { healthChecks: [check-2] }
  fields: *service
- kind: URL map
  type: UrlMap
  key: urlMaps/own
  properties: { name: own }
  from: { defaultService: default_service }
  fields: { defaultService: [global/backendServices/service-1, global/backendServices/service-2], description: [one, two] }
- kind: SSL certificate
  type: SslCertificate
  key: sslCertificates/own
  properties: { name: own, private_key: { type: text, data: not-a-real-key } }
  from: { certificate: certificate.data }
  is_made_anew: true
  fields: { certificate: [the first, the second] }
- kind: target proxy
  type: TargetProxy
  key: targetHttpsProxies/own
  properties: { name: own, target_proxy_type: https }
  from: { urlMap: url_map, sslCertificates: ssl_certificate }
  shown: { sslCertificates: [certificate-2] }
  fields:
    urlMap: [global/urlMaps/map-1, global/urlMaps/map-2]
    sslCertificates: &certificates [global/sslCertificates/certificate-1, global/sslCertificates/certificate-2]
    certificateMap: [one, two]
    quicOverride: [DISABLE, ENABLE]
    sslPolicy: [one, two]
    httpKeepAliveTimeoutSec: [610, 620]
- kind: target proxy
  type: TargetProxy
  key: targetSslProxies/own
  properties: { name: own, target_proxy_type: ssl }
  from: { service: service, sslCertificates: ssl_certificate }
  shown: { sslCertificates: [certificate-2] }
  fields:
    service: [global/backendServices/service-1, global/backendServices/service-2]
    sslCertificates: *certificates
    proxyHeader: [NONE, PROXY_V1]
- kind: global forwarding rule
  type: GlobalForwardingRule
  key: global/forwardingRules/own
  properties: { name: own }
  from: { target: target_proxy }
  fields: &rule
    labels: *labels
    target: [global/targetHttpProxies/proxy-1, global/targetHttpProxies/proxy-2]
    allowGlobalAccess: [false, true]
    allowPscGlobalAccess: [false, true]
    externalManagedBackendBucketMigrationState: [PREPARE, TEST_BY_PERCENTAGE]
    externalManagedBackendBucketMigrationTestingPercentage: [10, 20]
    networkTier: [PREMIUM, STANDARD]
- kind: forwarding rule
  type: ForwardingRule
  key: us-east1/forwardingRules/own
  properties: { name: own, region: us-east1, port_range: '80' }
  from: { target: target_proxy }
  fields: *rule
- kind: cluster
  type: KubernetesCluster
  key: clusters/own
  properties: { name: own }
  shown: { initialClusterVersion: 1.29.5-gke.100 }
  not_by_hand: [initialClusterVersion]
  fields:
    initialClusterVersion: [1.29, 1.30]
    resourceLabels: *labels
    legacyAbac: [{ enabled: false }, { enabled: true }]
    maintenancePolicy:
      - { window: { dailyMaintenanceWindow: { startTime: '03:00' } } }
      - { window: { dailyMaintenanceWindow: { startTime: '04:00' } } }
    loggingService: [none, logging.googleapis.com/kubernetes]
    monitoringService: [none, monitoring.googleapis.com/kubernetes]
    addonsConfig: [{ networkPolicyConfig: { disabled: true } }, { networkPolicyConfig: { disabled: false } }]
    networkPolicy: [{ enabled: false }, { enabled: true, provider: CALICO }]
    nodePools:
      - [{ name: first, initialNodeCount: 1 }]
      - [{ name: first, initialNodeCount: 2, config: { machineType: e2-medium } }]
    anonymousAuthenticationConfig: [{ mode: ENABLED }, { mode: LIMITED }]
    authenticatorGroupsConfig: [{ enabled: false }, { enabled: true }]
    autopilot.clusterPolicyConfig: [{ noStandardNodePools: false }, { noStandardNodePools: true }]
    autopilot.privilegedAdmissionConfig: [{ allowlistPaths: [one] }, { allowlistPaths: [two] }]
    autopilot.workloadPolicyConfig: [{ allowNetAdmin: false }, { allowNetAdmin: true }]
    autoscaling: [{ enableNodeAutoprovisioning: false }, { enableNodeAutoprovisioning: true }]
    binaryAuthorization: [{ evaluationMode: DISABLED }, { evaluationMode: PROJECT_SINGLETON_POLICY_ENFORCE }]
    compliancePostureConfig: [{ mode: DISABLED }, { mode: ENABLED }]
    controlPlaneEgress: [{ mode: VIA_CONTROL_PLANE }, { mode: NONE }]
    controlPlaneEndpointsConfig: [{ dnsEndpointConfig: { allowExternalTraffic: false } }, { dnsEndpointConfig: { allowExternalTraffic: true } }]
    costManagementConfig: [{ enabled: false }, { enabled: true }]
    databaseEncryption: [{ state: DECRYPTED }, { state: ALL_OBJECTS_ENCRYPTION_ENABLED }]
    enableK8sBetaApis: [{ enabledApis: [one] }, { enabledApis: [two] }]
    enterpriseConfig: [{ desiredTier: STANDARD }, { desiredTier: ENTERPRISE }]
    fleet: [{ membershipType: MEMBERSHIP_TYPE_UNSPECIFIED }, { membershipType: LIGHTWEIGHT }]
    gkeAutoUpgradeConfig: [{ patchMode: PATCH_MODE_UNSPECIFIED }, { patchMode: ACCELERATED }]
    identityServiceConfig: [{ enabled: false }, { enabled: true }]
    ipAllocationPolicy.autoIpamConfig: [{ enabled: false }, { enabled: true }]
    ipAllocationPolicy.networkTierConfig: [{ networkTier: NETWORK_TIER_PREMIUM }, { networkTier: NETWORK_TIER_STANDARD }]
    ipAllocationPolicy.stackType: [IPV4, IPV4_IPV6]
    locations: [[us-east1-b], [us-east1-b, us-east1-c]]
    loggingConfig: [{ componentConfig: { enableComponents: [KCP_HPA] } }, { componentConfig: { enableComponents: [KCP_VPA] } }]
    managedMachineLearningDiagnosticsConfig: [{ enabled: false }, { enabled: true }]
    managedOpentelemetryConfig: [{ scope: NONE }, { scope: COLLECTION_AND_INSTRUMENTATION_COMPONENTS }]
    masterAuthorizedNetworksConfig: [{ enabled: false }, { enabled: true }]
    meshCertificates: [{ enableCertificates: false }, { enableCertificates: true }]
    monitoringConfig: [{ advancedDatapathObservabilityConfig: { enableMetrics: false } }, { advancedDatapathObservabilityConfig: { enableMetrics: true } }]
    networkConfig.ambientNetworkingConfig: [{ enabled: false }, { enabled: true }]
    networkConfig.datapathProvider: [MIGRATE_TO_ADVANCED_DATAPATH, MIGRATE_TO_LEGACY_DATAPATH]
    networkConfig.defaultEnablePrivateNodes: [false, true]
    networkConfig.defaultSnatStatus: [{ disabled: false }, { disabled: true }]
    networkConfig.disableL4LbFirewallReconciliation: [false, true]
    networkConfig.dnsConfig: [{ clusterDns: CLOUD_DNS }, { clusterDns: KUBE_DNS }]
    networkConfig.enableCiliumClusterwideNetworkPolicy: [false, true]
    networkConfig.enableFqdnNetworkPolicy: [false, true]
    networkConfig.enableIntraNodeVisibility: [false, true]
    networkConfig.enableL4ilbSubsetting: [false, true]
    networkConfig.enableMultiNetworking: [false, true]
    networkConfig.gatewayApiConfig: [{ channel: CHANNEL_EXPERIMENTAL }, { channel: CHANNEL_STANDARD }]
    networkConfig.inTransitEncryptionConfig: [IN_TRANSIT_ENCRYPTION_DISABLED, IN_TRANSIT_ENCRYPTION_INTER_NODE_TRANSPARENT]
    networkConfig.networkPerformanceConfig: [{ totalEgressBandwidthTier: TIER_UNSPECIFIED }, { totalEgressBandwidthTier: TIER_1 }]
    networkConfig.privateIpv6GoogleAccess: [PRIVATE_IPV6_GOOGLE_ACCESS_TO_GOOGLE, PRIVATE_IPV6_GOOGLE_ACCESS_BIDIRECTIONAL]
    networkConfig.serviceExternalIpsConfig: [{ enabled: false }, { enabled: true }]
    nodeCreationConfig: [{ nodeCreationMode: VIA_KUBELET }, { nodeCreationMode: VIA_CONTROL_PLANE }]
    nodePoolAutoConfig.linuxNodeConfig: [{ cgroupMode: CGROUP_MODE_V1 }, { cgroupMode: CGROUP_MODE_V2 }]
    nodePoolAutoConfig.networkTags: [{ tags: [one] }, { tags: [two] }]
    nodePoolAutoConfig.nodeKubeletConfig: [{ cpuCfsQuota: false }, { cpuCfsQuota: true }]
    nodePoolAutoConfig.resourceManagerTags: [{ tags: { team: one } }, { tags: { team: two } }]
    notificationConfig: [{ pubsub: { enabled: false } }, { pubsub: { enabled: true } }]
    parentProductConfig: [{ labels: { team: one } }, { labels: { team: two } }]
    podAutoscaling: [{ hpaProfile: NONE }, { hpaProfile: PERFORMANCE }]
    privateClusterConfig.enablePrivateEndpoint: [false, true]
    privateClusterConfig.enablePrivateNodes: [false, true]
    privateClusterConfig.masterGlobalAccessConfig: [{ enabled: false }, { enabled: true }]
    rbacBindingConfig: [{ enableInsecureBindingSystemAuthenticated: false }, { enableInsecureBindingSystemAuthenticated: true }]
    releaseChannel: [{ channel: STABLE }, { channel: EXTENDED }]
    resourceUsageExportConfig: [{ enableNetworkEgressMetering: false }, { enableNetworkEgressMetering: true }]
    rollbackSafeUpgrade: [{ controlPlaneSoakDuration: 600s }, { controlPlaneSoakDuration: 900s }]
    secretManagerConfig: [{ enabled: false }, { enabled: true }]
    secretSyncConfig: [{ enabled: false }, { enabled: true }]
    securityPostureConfig: [{ mode: BASIC }, { mode: ENTERPRISE }]
    shieldedNodes: [{ enabled: false }, { enabled: true }]
    userManagedKeysConfig: [{ aggregationCa: one }, { aggregationCa: two }]
    verticalPodAutoscaling: [{ enabled: false }, { enabled: true }]
    workloadIdentityConfig: [{ workloadPool: one }, { workloadPool: two }]
- kind: cluster
  type: KubernetesCluster
  key: clusters/plain/nodePools/default-pool
  properties: { name: plain }
  # GKE changes these in the pool that it made of them.
  renamed: { nodeConfig: config }
  is_never_made_again: true
  fields: { initialNodeCount: [2, 3], nodeConfig: [{ machineType: e2-small }, { machineType: e2-medium }] }
- kind: node pool
  type: KubernetesNodePool
  key: clusters/ground/nodePools/own
  properties: { name: own, cluster_id: ground }
  shown: { version: 1.30.5-gke.100 }
  not_by_hand: [version]
  fields:
    initialNodeCount: [1, 2]
    autoscaling: [{ enabled: false, maxNodeCount: 3 }, { enabled: false, maxNodeCount: 5 }]
    management: [{ autoRepair: false }, { autoRepair: true }]
    version: [1.29, 1.30]
    locations: [[us-east1-b], [us-east1-b, us-east1-c]]
    upgradeSettings: [{ strategy: SURGE }, { strategy: SHORT_LIVED }]
    maintenancePolicy: [{ exclusionUntilEndOfSupport: { enabled: false } }, { exclusionUntilEndOfSupport: { enabled: true } }]
    nodeDrainConfig: [{ respectPdbDuringNodePoolDeletion: false }, { respectPdbDuringNodePoolDeletion: true }]
    queuedProvisioning: [{ enabled: false }, { enabled: true }]
    networkConfig.enablePrivateNodes: [false, true]
    networkConfig.networkPerformanceConfig: [{ totalEgressBandwidthTier: TIER_UNSPECIFIED }, { totalEgressBandwidthTier: TIER_1 }]
    config.accelerators: [[{ acceleratorCount: '10' }], [{ acceleratorCount: '20' }]]
    config.bootDisk: [{ diskType: one }, { diskType: two }]
    config.confidentialNodes: [{ enabled: false }, { enabled: true }]
    config.consolidationDelay: [600s, 900s]
    config.containerdConfig: [{ registryHosts: [{ hosts: [{ overridePath: false }] }] }, { registryHosts: [{ hosts: [{ overridePath: true }] }] }]
    config.diskSizeGb: [10, 20]
    config.diskType: [pd-standard, pd-ssd]
    config.fastSocket: [{ enabled: false }, { enabled: true }]
    config.flexStart: [false, true]
    config.gcfsConfig: [{ enabled: false }, { enabled: true }]
    config.gvnic: [{ enabled: false }, { enabled: true }]
    config.imageType: [cos_containerd, UBUNTU_CONTAINERD]
    config.kubeletConfig: [{ cpuCfsQuota: false }, { cpuCfsQuota: true }]
    config.labels: [{ team: one }, { team: two }]
    config.linuxNodeConfig: [{ cgroupMode: CGROUP_MODE_V1 }, { cgroupMode: CGROUP_MODE_V2 }]
    config.loggingConfig: [{ variantConfig: { variant: DEFAULT } }, { variantConfig: { variant: MAX_THROUGHPUT } }]
    config.machineType: [e2-small, e2-medium]
    config.maxRunDuration: [600s, 900s]
    config.resourceLabels: [{ team: one }, { team: two }]
    config.resourceManagerTags: [{ tags: { team: one } }, { tags: { team: two } }]
    config.storagePools: [[one], [two]]
    config.tags: [[one], [two]]
    config.taintConfig: [{ architectureTaintBehavior: NONE }, { architectureTaintBehavior: ARM }]
    config.taints: [[{ effect: PREFER_NO_SCHEDULE }], [{ effect: NO_EXECUTE }]]
    config.windowsNodeConfig: [{ osVersion: OS_VERSION_LTSC2019 }, { osVersion: OS_VERSION_LTSC2022 }]
    config.workloadMetadataConfig: [{ mode: GCE_METADATA }, { mode: GKE_METADATA }]
- kind: cluster monitoring
  type: KubernetesClusterMonitoring
  key: clusters/ground
  properties: { cluster_id: ground }
  is_never_made_again: true
  from: { monitoringService: monitoring_service }
  fields: { monitoringService: [none, monitoring.googleapis.com/kubernetes] }
- kind: cluster authorization
  type: KubernetesClusterlegacyAbac
  key: clusters/ground
  properties: { cluster_id: ground }
  is_never_made_again: true
  from: { enabled: enabled }
  renamed: { enabled: legacyAbac.enabled }
  fields: { enabled: [false, true] }
- kind: cluster setting
  type: KubernetesClusterNetworkPolicy
  key: clusters/ground
  properties: { cluster_id: ground }
  is_never_made_again: true
  from: { networkPolicy: network_policy_config }
  fields: { networkPolicy: [{ enabled: false }, { enabled: true, provider: CALICO }] }
- kind: DNS zone
  type: DNSZone
  key: managedZones/own
  properties: { name: own, dns_name: example.org }
  fields:
    labels: *labels
    description: [one, two]
    cloudLoggingConfig: [{ enableLogging: false }, { enableLogging: true }]
    dnssecConfig: [{ state: 'off' }, { state: 'on' }]
    forwardingConfig: [{ targetNameServers: [{ ipv4Address: 192.0.2.1 }] }, { targetNameServers: [{ ipv4Address: 192.0.2.2 }] }]
    peeringConfig: [{ targetNetwork: { networkUrl: one } }, { targetNetwork: { networkUrl: two } }]
    privateVisibilityConfig: [{ networks: [{ networkUrl: one }] }, { networks: [{ networkUrl: two }] }]
- kind: DNS record
  type: DNSRecord
  key: rrsets/own.example.com.A
  properties: { name: own }
  relationship: { type: cloudify.relationships.gcp.dns_record_contained_in_zone, target: zone }
  from: { ttl: ttl, rrdatas: resources }
  fields: { ttl: [60, 90], rrdatas: [[192.0.2.1], [192.0.2.2, 192.0.2.3]] }
- kind: topic
  type: Topic
  key: topics/own
  properties: { name: own }
  settings: input
  fields: { labels: *labels, messageRetentionDuration: [600s, 900s] }
- kind: subscription
  type: Subscription
  key: subscriptions/own
  properties: { name: own, topic: ground }
  settings: input
  from: { ackDeadlineSeconds: ack_deadline_seconds, pushConfig: push_config }
  fields:
    labels: *labels
    ackDeadlineSeconds: [20, 30]
    pushConfig: [{ pushEndpoint: 'https://example.com/one' }, { pushEndpoint: 'https://example.com/two' }]
- kind: monitoring group
  type: StackDriverGroup
  properties: { project_id: demo-project }
  from: { displayName: display_name, filter: filter_name }
  fields: { displayName: [One, Two], filter: [one, two] }
- kind: uptime check
  type: StackDriverUpTimeCheckConfig
  properties: { project_id: demo-project }
  settings: uptime_check_config
  fields: { displayName: [One, Two], period: [60s, 300s], httpCheck: [{ path: /one }, { path: /two }] }
- kind: log sink
  type: Logging.Projects.sinks
  key: sinks/own
  properties: { parent: projects/demo-project, log_sink: { name: own } }
  settings: log_sink
  fields: { filter: [one, two], destination: [storage.googleapis.com/one, storage.googleapis.com/two] }
- kind: log exclusion
  type: Logging.Projects.exclusions
  key: exclusions/own
  properties: { parent: projects/demo-project, log_exclusion: { name: own } }
  settings: log_exclusion
  fields: { filter: [one, two], disabled: [false, true] }
- kind: log metric
  type: Logging.Projects.metrics
  key: metrics/own
  properties: { parent: projects/demo-project, log_metric: { name: own } }
  settings: log_metric
  fields: { filter: [one, two], description: [one, two] }
- kind: role
  type: IAM.Role
  key: roles/own
  properties: { name: own }
  from: { includedPermissions: permissions, title: title, description: description, stage: stage }
  fields: { includedPermissions: [[a.b.get], [a.b.list]], title: [One, Two], description: [one, two], stage: [BETA, GA] }
- kind: project
  type: project
  key: projects/own-project
  properties: { project_id: own-project }
  settings: input
  from: { name: name, parent: parent }
  fields: { labels: *labels, name: [One, Two], parent: [{ type: folder, id: '1' }, { type: folder, id: '2' }] }
