relationships:
  $.relationships.gcp.instance_connected_to_security_group:
    description: Gives the instance the target's name as a network tag.
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.add_instance_tag
          inputs:
            instance_name: &source_name { default: { get_attribute: [SOURCE, name] } }
            zone: &source_zone { default: { get_attribute: [SOURCE, zone] } }
            tag: { default: [{ get_attribute: [TARGET, name] }] }
        unlink:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.remove_instance_tag
          inputs:
            instance_name: *source_name
            zone: *source_zone
            tag: { default: [{ get_attribute: [TARGET, name] }] }
  $.relationships.gcp.instance_connected_to_ip:
    description: Gives the instance an Address or an ExternalIP.
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.add_external_ip
          inputs: { instance_name: *source_name, zone: *source_zone }
        unlink:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.remove_external_ip
          inputs: { instance_name: *source_name, zone: *source_zone }
  $.relationships.gcp.instance_connected_to_keypair:
    description: Lets the key pair's user log in to the instance.
    derived_from: $.relationships.connected_to
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.add_ssh_key
          inputs: { instance_name: *source_name }
  $.relationships.gcp.instance_connected_to_disk:
    description: From a Volume to an Instance. Attaches the disk.
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.attach_disk
          inputs:
            instance_name: &target_name { default: { get_attribute: [TARGET, name] } }
            zone: &target_zone { default: { get_attribute: [TARGET, zone] } }
            disk: { default: { get_attribute: [SOURCE, gcp_disk] } }
        unlink:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.detach_disk
          inputs: { instance_name: *target_name, zone: *target_zone, disk_name: *source_name }
  $.relationships.gcp.instance_connected_to_instance_group:
    description: Adds the instance to the group.
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: gcp_plugin.cloudify_gcp.compute.instance_group.add_to_instance_group
          inputs:
            instance_group_name: *target_name
            instance_url: &source_selfLink { default: { get_attribute: [SOURCE, selfLink] } }
        unlink:
          implementation: gcp_plugin.cloudify_gcp.compute.instance_group.remove_from_instance_group
          inputs: { instance_group_name: *target_name, instance_url: *source_selfLink }
  $.relationships.gcp.uses_as_backend:
    description: Makes an instance group a backend of the service.
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: gcp_plugin.cloudify_gcp.compute.backend_service.add_backend
          inputs:
            backend_service_name: *source_name
            group_self_url: &target_selfLink { default: { get_attribute: [TARGET, selfLink] } }
        unlink:
          implementation: gcp_plugin.cloudify_gcp.compute.backend_service.remove_backend
          inputs: { backend_service_name: *source_name, group_self_url: *target_selfLink }
  $.relationships.gcp.uses_as_region_backend:
    description: Makes an instance group a backend of the regional service.
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: gcp_plugin.cloudify_gcp.compute.region_backend_service.add_backend
          inputs: { backend_service_name: *source_name, group_self_url: *target_selfLink }
        unlink:
          implementation: gcp_plugin.cloudify_gcp.compute.region_backend_service.remove_backend
          inputs: { backend_service_name: *source_name, group_self_url: *target_selfLink }
  $.relationships.gcp.contained_in_compute:
    description: Copies the host's `ssh_keys` to the node.
    derived_from: $.relationships.contained_in
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure: gcp_plugin.cloudify_gcp.compute.instance.contained_in
  $.relationships.gcp.dns_record_contained_in_zone:
    description: Puts the record in the zone.
    derived_from: $.relationships.contained_in
    source_interfaces:
      $.interfaces.validation:
        create: gcp_plugin.cloudify_gcp.dns.record.validate_contained_in
  $.relationships.gcp.dns_record_connected_to_instance:
    description: Adds the instance's external address to the record.
    derived_from: $.relationships.connected_to
  $.relationships.gcp.dns_record_connected_to_ip:
    description: Adds a reserved address to the record.
    derived_from: $.relationships.connected_to
  $.relationships.gcp.contained_in_network:
    description: Puts a subnetwork in the network.
    derived_from: $.relationships.contained_in
  $.relationships.gcp.instance_contained_in_network:
    description: Puts the instance in the network or subnetwork.
    derived_from: $.relationships.contained_in
    source_interfaces:
      $.interfaces.validation:
        create: gcp_plugin.cloudify_gcp.compute.instance.validate_contained_in_network
  $.relationships.gcp.forwarding_rule_connected_to_target_proxy:
    description: Aims the forwarding rule at the proxy.
    derived_from: $.relationships.connected_to
  $.relationships.gcp.vpn_network_peering_connected_to_network:
    description: Orders a peering after a network.
    derived_from: $.relationships.connected_to
  $.relationships.gcp.subscription_connected_to_topic:
    description: Orders a subscription after its topic.
    derived_from: $.relationships.connected_to
  $.relationships.gcp.instance_remove_access_config:
    description: Takes the external address that the Access node names from the instance.
    derived_from: $.relationships.depends_on
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.instance_remove_access_config
          inputs:
            instance_name: *target_name
            zone: *target_zone
            rule_name: { default: { get_property: [SOURCE, name] } }
            interface: { default: { get_property: [SOURCE, interface] } }
