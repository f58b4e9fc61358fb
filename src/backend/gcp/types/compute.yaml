  # Projects, policy bindings and Compute Engine.
  $.nodes.gcp.project:
    description: A project.
    runtime_properties: { resource_id: { description: Its id. } }
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, project_id: *text, parent: { type: dict } }
    interfaces:
      $.interfaces.lifecycle:
        create: gcp_plugin.cloudify_gcp.admin.projects.create
        delete: gcp_plugin.cloudify_gcp.admin.projects.delete
  $.nodes.gcp.PolicyBinding:
    description: Adds members to a project's IAM policy, and takes out only those.
    derived_from: $.nodes.Root
    properties: { <<: *resource, resource: *text, policy: *text }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.iam.policy_binding.create
          inputs:
            resource: &project { default: { get_property: [SELF, resource] } }
            policy: &policy { default: { get_property: [SELF, policy] } }
        delete:
          implementation: gcp_plugin.cloudify_gcp.iam.policy_binding.delete
          inputs: { resource: *project, policy: *policy }
  $.nodes.gcp.Instance:
    description: A virtual machine. It is made in `configure`, which leaves `create` to the blueprint.
    runtime_properties:
      ip: { description: 'Its internal address, or with `use_public_ip` its external one.' }
      public_ip_address: { description: Its external address. }
      machine_type: { description: The short name of its machine type. }
      ssh_keys: { description: '`USER:KEY` lines, set before `configure`, that may log in.' }
    derived_from: $.nodes.Compute
    properties:
      <<: *resource
      use_public_ip: *off
      image_id: { type: string, default: {} }
      instance_type: { type: string, default: n1-standard-1 }
      name: *text
      zone: *text
      tags: *text
      block_project_ssh_keys: *off
      can_ip_forward: *off
      scopes: *items
      startup_script: *blank
      external_ip: *off
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        configure:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.create
          inputs:
            startup_script: { default: { get_property: [SELF, startup_script] } }
            external_ip: { default: { get_property: [SELF, external_ip] } }
            instance_type: { default: { get_property: [SELF, instance_type] } }
            image_id: { default: { get_property: [SELF, image_id] } }
            name: &name { default: { get_property: [SELF, name] } }
            zone: { default: { get_property: [SELF, zone] } }
            scopes: { default: { get_property: [SELF, scopes] } }
            tags: &tags { default: { get_property: [SELF, tags] } }
            can_ip_forward: { default: { get_property: [SELF, can_ip_forward] } }
            additional_settings: &settings { default: { get_property: [SELF, additional_settings] } }
        start:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.start
          inputs:
            name: &own_name { default: { get_attribute: [SELF, name] } }
        stop:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.stop
          inputs:
            name: *own_name
            zone: &own_zone { default: { get_attribute: [SELF, zone] } }
        delete:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.delete
          inputs: { name: *own_name, zone: *own_zone }
      $.interfaces.operation:
        resize:
          implementation: gcp_plugin.cloudify_gcp.compute.instance.resize
          inputs: { name: *own_name, zone: *own_zone, machine_type: { type: string, default: e2-standard-2 } }
  $.nodes.gcp.InstanceGroup:
    description: An unmanaged group of instances.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, named_ports: *items, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.instance_group.create
          inputs:
            name: *name
            named_ports: { default: { get_property: [SELF, named_ports] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.instance_group.delete
  $.nodes.gcp.Volume:
    description: A persistent disk.
    runtime_properties: { gcp_disk: { description: How an instance attaches it. } }
    derived_from: $.nodes.Volume
    properties:
      <<: *resource
      image: *blank
      name: *text
      size: { type: integer, default: 10 }
      boot: *off
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.disk.create
          inputs:
            image: { default: { get_property: [SELF, image] } }
            name: *name
            size: { default: { get_property: [SELF, size] } }
            boot: { default: { get_property: [SELF, boot] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.disk.delete
      $.interfaces.operation:
        resize:
          implementation: gcp_plugin.cloudify_gcp.compute.disk.resize
          inputs: { name: *own_name, zone: *own_zone, size_gb: { default: { get_attribute: [SELF, size] } } }
  $.nodes.gcp.Snapshot:
    description: Takes and deletes snapshots of a disk, through the `snapshot` interface.
    derived_from: $.nodes.Root
    properties: { <<: *client, disk_name: { type: string, required: false } }
    interfaces:
      $.interfaces.snapshot:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.snapshot.create
          inputs: { disk_name: { default: { get_property: [SELF, disk_name] } } }
        delete: gcp_plugin.cloudify_gcp.compute.snapshot.delete
  $.nodes.gcp.Network:
    description: A VPC network.
    runtime_properties: *linked
    derived_from: $.nodes.Network
    properties: { <<: *resource, name: *blank, auto_subnets: { default: true }, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.network.create
          inputs:
            name: *name
            auto_subnets: { default: { get_property: [SELF, auto_subnets] } }
            additional_settings: *settings
        delete:
          implementation: gcp_plugin.cloudify_gcp.compute.network.delete
          inputs: { name: *name }
  $.nodes.gcp.SubNetwork:
    description: A subnetwork of the network that contains it.
    runtime_properties: *linked
    derived_from: $.nodes.Subnet
    properties: { <<: *resource, name: *blank, region: *text, subnet: *text }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.subnetwork.create
          inputs:
            name: *name
            region: &region { default: { get_property: [SELF, region] } }
            subnet: &subnet { default: { get_property: [SELF, subnet] } }
        delete: gcp_plugin.cloudify_gcp.compute.subnetwork.delete
      $.interfaces.validation:
        create: gcp_plugin.cloudify_gcp.compute.subnetwork.creation_validation
  $.nodes.gcp.VPCNetworkPeering:
    description: One direction of a peering between two networks.
    derived_from: $.nodes.Network
    properties: { <<: *client, name: *blank, network: *blank, peerNetwork: *blank, autoCreateRoutes: { default: true } }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.network.add_peering
          inputs:
            name: *name
            network: &network { default: { get_property: [SELF, network] } }
            peerNetwork: &peerNetwork { default: { get_property: [SELF, peerNetwork] } }
            autoCreateRoutes: { default: { get_property: [SELF, autoCreateRoutes] } }
        delete:
          implementation: gcp_plugin.cloudify_gcp.compute.network.remove_peering
          inputs: { name: *name, network: *network, peerNetwork: *peerNetwork }
  $.nodes.gcp.Route:
    description: A route to an address, a related instance or the internet.
    derived_from: $.nodes.Router
    properties:
      <<: *client
      dest_range: {}
      name: *blank
      tags: *items
      next_hop: *blank
      priority: { default: 1000 }
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.route.create
          inputs:
            name: *name
            dest_range: { default: { get_property: [SELF, dest_range] } }
            tags: *tags
            next_hop: { default: { get_property: [SELF, next_hop] } }
            priority: { default: { get_property: [SELF, priority] } }
            additional_settings: *settings
        delete:
          implementation: gcp_plugin.cloudify_gcp.compute.route.delete
          inputs: { name: *own_name }
  $.nodes.gcp.FirewallRule:
    description: A firewall rule on the related network.
    runtime_properties: { name: { description: Its name. } }
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *blank
      allowed: {}
      sources: {}
      target_tags: *items
      additional_settings: *raw
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.firewall.create
          inputs:
            name: *name
            allowed: { default: { get_property: [SELF, allowed] } }
            sources: { default: { get_property: [SELF, sources] } }
            target_tags: { default: { get_property: [SELF, target_tags] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.firewall.delete
  $.nodes.gcp.SecurityGroup:
    description: Firewall rules that apply to the instances connected to it.
    runtime_properties:
      name: { description: The network tag of its members. }
      rules: { description: Its firewall rules. }
    derived_from: $.nodes.SecurityGroup
    properties: { <<: *client, name: *blank, rules: *items }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.security_group.create
          inputs: { rules: { default: { get_property: [SELF, rules] } }, name: *name }
        configure: gcp_plugin.cloudify_gcp.compute.security_group.configure
        delete: gcp_plugin.cloudify_gcp.compute.security_group.delete
      $.interfaces.validation:
        create: gcp_plugin.cloudify_gcp.compute.security_group.creation_validation
  $.nodes.gcp.Access:
    description: Names an external address to take from an instance.
    derived_from: $.nodes.Root
    properties: { <<: *client, name: {}, interface: {} }
  $.nodes.gcp.KeyPair:
    description: An SSH key pair, kept on this machine.
    runtime_properties:
      gcp_private_key: { description: In PEM. }
      gcp_public_key: { description: In OpenSSH's form. }
    derived_from: $.nodes.Root
    properties: { <<: *resource, private_key_path: *text, public_key_path: *text, user: *text }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.keypair.create
          inputs:
            user: &user { default: { get_property: [SELF, user] } }
            private_key_path: &private_key_path { default: { get_property: [SELF, private_key_path] } }
            public_key_path: { default: { get_property: [SELF, public_key_path] } }
        delete:
          implementation: gcp_plugin.cloudify_gcp.compute.keypair.delete
          inputs: { user: *user, private_key_path: *private_key_path }
  $.nodes.gcp.ExternalIP:
    description: An ephemeral address, or an existing one, for an instance.
    derived_from: $.nodes.VirtualIP
    properties: { <<: *resource, ip_address: *text }
  $.nodes.gcp.GlobalAddress:
    description: A reserved global address.
    runtime_properties: { address: { description: The IP address. } }
    derived_from: $.nodes.VirtualIP
    properties: { <<: *resource, name: *text, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.address.create
          inputs: { name: *name, additional_settings: *settings }
        delete: gcp_plugin.cloudify_gcp.compute.address.delete
  $.nodes.gcp.StaticIP:
    description: Another name for a global address.
    derived_from: $.nodes.gcp.GlobalAddress
  $.nodes.gcp.Address:
    description: A reserved regional address.
    derived_from: $.nodes.gcp.GlobalAddress
    properties: { <<: *client, region: *blank }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.address.create
          inputs: { name: *name, additional_settings: *settings, region: *region }
  $.nodes.gcp.Image:
    description: A disk image, made from an archive that is uploaded to the project's bucket.
    runtime_properties: *linked
    derived_from: $.nodes.Root
    properties: { <<: *resource, image_name: *blank, image_path: *blank, family: *blank, additional_settings: *raw }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.compute.image.create
          inputs:
            image_name: { default: { get_property: [SELF, image_name] } }
            image_path: { default: { get_property: [SELF, image_path] } }
            additional_settings: *settings
        delete: gcp_plugin.cloudify_gcp.compute.image.delete
