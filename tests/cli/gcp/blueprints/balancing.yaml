node_templates:
  group:
    type: cloudify.nodes.gcp.InstanceGroup
    properties: { name: servers, named_ports: [{ name: http, port: 80 }] }
  spare_group:
    type: cloudify.nodes.gcp.InstanceGroup
    properties: { name: spares }
  ephemeral:
    type: cloudify.nodes.gcp.ExternalIP
  server:
    type: cloudify.nodes.gcp.Instance
    capabilities: { scalable: { properties: { default_instances: 3 } } }
    properties: { image_id: projects/debian-cloud/global/images/family/debian-12 }
    relationships:
      - { type: cloudify.relationships.gcp.instance_connected_to_instance_group, target: group }
      - { type: cloudify.relationships.gcp.instance_connected_to_ip, target: ephemeral }
  http_check:
    type: cloudify.nodes.gcp.HealthCheck
    properties: { name: by-http, port: 8080, additional_settings: { check_interval_sec: 7 } }
  https_check:
    type: cloudify.nodes.gcp.HealthCheck
    properties: { name: by-https, health_check_type: https, port: 443 }
  tcp_check:
    type: cloudify.nodes.gcp.HealthCheck
    properties: { name: by-tcp, health_check_type: tcp }
  service:
    type: cloudify.nodes.gcp.BackendService
    properties: { name: site, health_check: { get_attribute: [http_check, selfLink] } }
    relationships:
      - { type: cloudify.relationships.gcp.uses_as_backend, target: group }
      - { type: cloudify.relationships.gcp.uses_as_backend, target: spare_group }
  inner_service:
    type: cloudify.nodes.gcp.RegionBackendService
    properties:
      name: inner-site
      region: us-east1
      protocol: TCP
      health_check: { get_attribute: [tcp_check, selfLink] }
      additional_settings: { load_balancing_scheme: INTERNAL }
    relationships: [{ type: cloudify.relationships.gcp.uses_as_region_backend, target: group }]
  map:
    type: cloudify.nodes.gcp.UrlMap
    properties: { name: paths, default_service: { get_attribute: [service, selfLink] } }
  certificate:
    type: cloudify.nodes.gcp.SslCertificate
    properties:
      name: site
      private_key: { type: text, data: not-a-real-key }
      certificate: { type: file, data: certificate.txt }
  http_proxy:
    type: cloudify.nodes.gcp.TargetProxy
    properties: { name: plain, url_map: { get_attribute: [map, selfLink] } }
  https_proxy:
    type: cloudify.nodes.gcp.TargetProxy
    properties:
      name: secure
      target_proxy_type: https
      url_map: { get_attribute: [map, selfLink] }
      ssl_certificate: { get_attribute: [certificate, selfLink] }
  tcp_proxy:
    type: cloudify.nodes.gcp.TargetProxy
    properties: { name: raw, target_proxy_type: tcp, service: { get_attribute: [service, selfLink] } }
  ssl_proxy:
    type: cloudify.nodes.gcp.TargetProxy
    properties:
      name: wrapped
      target_proxy_type: ssl
      service: { get_attribute: [service, selfLink] }
      ssl_certificate: { get_attribute: [certificate, selfLink] }
  front_address:
    type: cloudify.nodes.gcp.StaticIP
    properties: { name: front }
  front:
    type: cloudify.nodes.gcp.GlobalForwardingRule
    properties: { name: front, ip_address: { get_attribute: [front_address, address] } }
    relationships: [{ type: cloudify.relationships.gcp.forwarding_rule_connected_to_target_proxy, target: http_proxy }]
  inner_front:
    type: cloudify.nodes.gcp.ForwardingRule
    properties:
      name: inner-front
      region: us-east1
      scheme: internal
      ports: [80]
      backend_service: { get_attribute: [inner_service, selfLink] }
