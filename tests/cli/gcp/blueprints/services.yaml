imports: [messaging.yaml]

node_templates:
  topic_policy:
    type: cloudify.nodes.gcp.TopicPolicy
    properties: { topic: news, policy: &readers { bindings: [{ role: roles/viewer, members: ['user:a@example.com'] }] } }
    relationships: [{ type: cloudify.relationships.depends_on, target: topic }]
  subscription_policy:
    type: cloudify.nodes.gcp.SubscriptionPolicy
    properties: { subscription: subscription, policy: *readers }
    relationships: [{ type: cloudify.relationships.depends_on, target: subscription }]
  zone:
    type: cloudify.nodes.gcp.DNSZone
    properties: { dns_name: example.com }
  site_address:
    type: cloudify.nodes.gcp.GlobalAddress
    properties: { name: site }
  site_host:
    type: cloudify.nodes.gcp.Instance
    properties: { name: site, image_id: global/images/any, external_ip: true }
  www:
    type: cloudify.nodes.gcp.DNSRecord
    properties: { resources: [192.0.2.1], ttl: 60 }
    relationships:
      - &in_zone { type: cloudify.relationships.gcp.dns_record_contained_in_zone, target: zone }
      - { type: cloudify.relationships.gcp.dns_record_connected_to_instance, target: site_host }
      - { type: cloudify.relationships.gcp.dns_record_connected_to_ip, target: site_address }
  note:
    type: cloudify.gcp.nodes.DNSTXTRecord
    properties: { name: www, resources: ['"hello"'] }
    relationships: [*in_zone]
  watched:
    type: cloudify.nodes.gcp.StackDriverGroup
    properties: { project_id: demo-project, display_name: Web, filter_name: resource.type = "gce_instance" }
  uptime:
    type: cloudify.nodes.gcp.StackDriverUpTimeCheckConfig
    properties: { project_id: demo-project, uptime_check_config: { displayName: Site, httpCheck: { path: / } } }
  series:
    type: cloudify.nodes.gcp.StackDriverTimeSeries
    properties:
      project_id: demo-project
      time_series: { timeSeries: [{ metric: { type: custom.googleapis.com/installs } }] }
  sink:
    type: cloudify.nodes.gcp.Logging.Projects.sinks
    properties:
      parent: projects/demo-project
      unique_writer_identity: true
      log_sink: { name: errors, destination: storage.googleapis.com/logs, filter: severity>=ERROR }
  exclusion:
    type: cloudify.gcp.nodes.Logging.Organizatios.exclusions
    properties: { parent: organizations/42, log_exclusion: { name: noise, filter: severity=DEBUG } }
  metric:
    type: cloudify.nodes.gcp.Logging.Projects.metrics
    properties: { parent: projects/demo-project, log_metric: { name: nginx/5xx count, filter: status=500 } }
  role:
    type: cloudify.nodes.gcp.IAM.Role
    properties: { name: auditor, permissions: [logging.logs.list] }
  binding:
    type: cloudify.nodes.gcp.PolicyBinding
    properties:
      policy:
        bindings: [{ role: { get_attribute: [role, name] }, members: ['user:a@example.com'] }]
  project:
    type: cloudify.gcp.project
    properties: { name: Side Project, project_id: side-project, parent: { type: folder, id: 42 } }
