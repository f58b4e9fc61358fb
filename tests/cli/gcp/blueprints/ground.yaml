# What the resources of `fields.yaml` stand on, and refer to.
node_templates:
  net: { type: cloudify.nodes.gcp.Network, properties: { name: ground, auto_subnets: false } }
  other_net: { type: cloudify.nodes.gcp.Network, properties: { name: beside } }
  check_1: { type: cloudify.nodes.gcp.HealthCheck, properties: { name: check-1 } }
  check_2: { type: cloudify.nodes.gcp.HealthCheck, properties: { name: check-2 } }
  service_1:
    type: cloudify.nodes.gcp.BackendService
    properties: { name: service-1, health_check: { get_attribute: [check_1, selfLink] } }
  service_2:
    type: cloudify.nodes.gcp.BackendService
    properties: { name: service-2, health_check: { get_attribute: [check_2, selfLink] } }
  map_1:
    type: cloudify.nodes.gcp.UrlMap
    properties: { name: map-1, default_service: { get_attribute: [service_1, selfLink] } }
  map_2:
    type: cloudify.nodes.gcp.UrlMap
    properties: { name: map-2, default_service: { get_attribute: [service_2, selfLink] } }
  proxy_1:
    type: cloudify.nodes.gcp.TargetProxy
    properties: { name: proxy-1, url_map: { get_attribute: [map_1, selfLink] } }
  proxy_2:
    type: cloudify.nodes.gcp.TargetProxy
    properties: { name: proxy-2, url_map: { get_attribute: [map_2, selfLink] } }
  certificate_1:
    type: cloudify.nodes.gcp.SslCertificate
    properties: { name: certificate-1, private_key: &pem { type: text, data: not-a-real-key }, certificate: *pem }
  certificate_2:
    type: cloudify.nodes.gcp.SslCertificate
    properties: { name: certificate-2, private_key: *pem, certificate: *pem }
  spare_disk: { type: cloudify.nodes.gcp.Volume, properties: { name: spare } }
  zone: { type: cloudify.nodes.gcp.DNSZone, properties: { name: ground, dns_name: example.com } }
  cluster: { type: cloudify.nodes.gcp.KubernetesCluster, properties: { name: ground } }
  topic: { type: cloudify.nodes.gcp.Topic, properties: { name: ground } }
  ground:
    type: cloudify.nodes.Root
    relationships:
      - { type: cloudify.relationships.depends_on, target: net }
      - { type: cloudify.relationships.depends_on, target: other_net }
      - { type: cloudify.relationships.depends_on, target: proxy_1 }
      - { type: cloudify.relationships.depends_on, target: proxy_2 }
      - { type: cloudify.relationships.depends_on, target: certificate_1 }
      - { type: cloudify.relationships.depends_on, target: certificate_2 }
      - { type: cloudify.relationships.depends_on, target: spare_disk }
      - { type: cloudify.relationships.depends_on, target: zone }
      - { type: cloudify.relationships.depends_on, target: cluster }
      - { type: cloudify.relationships.depends_on, target: topic }
