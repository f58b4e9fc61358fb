  # Load balancing.
  $.nodes.gcp.HealthCheck:
    description: An HTTP, HTTPS, TCP or SSL health check.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *text
      health_check_type: { type: string, default: http }
      port: { default: 80 }
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.health_check.create
          inputs:
            name: *name
            health_check_type: &health_check_type { default: { get_property: [SELF, health_check_type] } }
            port: { default: { get_property: [SELF, port] } }
            additional_settings: *settings
        delete:
          implementation: gcp_plugin.cloudify_gcp.compute.health_check.delete
          inputs: { health_check_type: *health_check_type }
  $.nodes.gcp.BackendService:
    description: A global backend service.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *text
      health_check: *text
      protocol: { default: HTTP }
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.backend_service.create
          inputs:
            name: *name
            health_check: &health_check { default: { get_property: [SELF, health_check] } }
            protocol: &protocol { default: { get_property: [SELF, protocol] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.backend_service.delete
  $.nodes.gcp.RegionBackendService:
    description: A regional backend service.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *text
      region: *text
      health_check: *text
      protocol: { default: HTTP }
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.region_backend_service.create
          inputs:
            name: *name
            region: *region
            health_check: *health_check
            protocol: *protocol
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.region_backend_service.delete
  $.nodes.gcp.UrlMap:
    description: A URL map.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, default_service: *text, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.url_map.create
          inputs:
            name: *name
            default_service: { default: { get_property: [SELF, default_service] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.url_map.delete
  $.nodes.gcp.TargetProxy:
    description: An HTTP, HTTPS, TCP or SSL proxy.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *text
      target_proxy_type: { type: string, default: http }
      url_map: *text
      ssl_certificate: *text
      service: *blank
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.target_proxy.create
          inputs:
            name: *name
            target_proxy_type: { default: { get_property: [SELF, target_proxy_type] } }
            url_map: { default: { get_property: [SELF, url_map] } }
            ssl_certificate: { default: { get_property: [SELF, ssl_certificate] } }
            service: { default: { get_property: [SELF, service] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.target_proxy.delete
  $.nodes.gcp.SslCertificate:
    description: A certificate for a proxy.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, private_key: *table, certificate: *table, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.ssl_certificate.create
          inputs:
            name: *name
            private_key: { default: { get_property: [SELF, private_key] } }
            certificate: { default: { get_property: [SELF, certificate] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.ssl_certificate.delete
  $.nodes.gcp.ForwardingRule:
    description: A regional forwarding rule.
    runtime_properties: { IPAddress: { description: The address that it serves. } }
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *text
      region: *text
      scheme: { type: string, default: EXTERNAL }
      ports: *items
      network: *blank
      subnet: *blank
      backend_service: *blank
      target_proxy: *text
      port_range: *text
      ip_address: *text
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.forwarding_rule.create
          inputs:
            name: *name
            region: *region
            scheme: { default: { get_property: [SELF, scheme] } }
            ports: { default: { get_property: [SELF, ports] } }
            network: *network
            subnet: *subnet
            backend_service: { default: { get_property: [SELF, backend_service] } }
            target_proxy: &target_proxy { default: { get_property: [SELF, target_proxy] } }
            port_range: &port_range { default: { get_property: [SELF, port_range] } }
            ip_address: &ip_address { default: { get_property: [SELF, ip_address] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.forwarding_rule.delete
      $.interfaces.validation:
        create: gcp_plugin.cloudify_gcp.compute.forwarding_rule.creation_validation
  $.nodes.gcp.GlobalForwardingRule:
    description: A global forwarding rule.
    runtime_properties: { IPAddress: { description: The address that it serves. } }
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *text
      target_proxy: *text
      port_range: { type: string, default: '80' }
      ip_address: *text
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.global_forwarding_rule.create
          inputs:
            name: *name
            target_proxy: *target_proxy
            port_range: *port_range
            ip_address: *ip_address
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.global_forwarding_rule.delete
      $.interfaces.validation:
        create: gcp_plugin.cloudify_gcp.compute.global_forwarding_rule.creation_validation
