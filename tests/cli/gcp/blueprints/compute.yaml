node_templates:
  net:
    type: cloudify.nodes.gcp.Network
    properties: { name: Main_Net, auto_subnets: false }
  other_net:
    type: cloudify.gcp.nodes.Network
    properties: { name: other }
  peering:
    type: cloudify.nodes.gcp.VPCNetworkPeering
    properties: { name: there, network: main-net, peerNetwork: other }
    relationships: &both
      - { type: cloudify.relationships.gcp.vpn_network_peering_connected_to_network, target: net }
      - { type: cloudify.relationships.gcp.vpn_network_peering_connected_to_network, target: other_net }
  peering_back:
    type: cloudify.nodes.gcp.VPCNetworkPeering
    properties: { name: back, network: other, peerNetwork: main-net }
    relationships: *both
  subnet:
    type: cloudify.nodes.gcp.SubNetwork
    properties: { name: inner, region: us-east1, subnet: 10.1.0.0/24 }
    relationships: [{ type: cloudify.gcp.relationships.contained_in_network, target: net }]
  firewall:
    type: cloudify.nodes.gcp.FirewallRule
    properties:
      name: open
      allowed: { tcp: [22, 8000-8080], icmp: [] }
      sources: [0.0.0.0/0, 'fd00::/8', bastion]
      target_tags: [web]
      additional_settings: { priority: 900 }
    relationships: [{ type: cloudify.relationships.connected_to, target: net }]
  guard:
    type: cloudify.nodes.gcp.SecurityGroup
    properties:
      name: web
      rules:
        - { allowed: { tcp: [22, 80] }, sources: [0.0.0.0/0] }
        - { allowed: { tcp: [2, 280] }, sources: [0.0.0.0/0] }
    relationships: [{ type: cloudify.relationships.connected_to, target: subnet }]
  image:
    type: cloudify.nodes.gcp.Image
    properties: { image_name: base, image_path: disk.tar.gz, additional_settings: { family: bases } }
  newest_image:
    type: cloudify.nodes.gcp.Image
    properties: { use_external_resource: true, family: bases }
    relationships: [{ type: cloudify.relationships.depends_on, target: image }]
  key:
    type: cloudify.nodes.gcp.KeyPair
    properties: { user: admin, private_key_path: ~/keys/id }
  address:
    type: cloudify.nodes.gcp.Address
    properties: { name: fixed }
  vm:
    type: cloudify.nodes.gcp.Instance
    properties:
      name: web_1
      agent_config: { install_method: none }
      image_id: { get_attribute: [newest_image, selfLink] }
      tags: [web]
      use_public_ip: true
      block_project_ssh_keys: true
      startup_script: { type: file, script: start.txt }
      additional_settings: { metadata: { items: [{ key: role, value: web }] } }
    relationships:
      - { type: cloudify.relationships.gcp.instance_contained_in_network, target: subnet }
      - { type: cloudify.relationships.gcp.instance_connected_to_keypair, target: key }
      - { type: cloudify.relationships.gcp.instance_connected_to_security_group, target: guard }
      - { type: cloudify.relationships.gcp.instance_connected_to_ip, target: address }
  app:
    type: cloudify.nodes.ApplicationModule
    relationships: [{ type: cloudify.relationships.gcp.contained_in_compute, target: vm }]
  data:
    type: cloudify.nodes.gcp.Volume
    properties: { name: data, size: 20 }
    relationships: [{ type: cloudify.relationships.gcp.instance_connected_to_disk, target: vm }]
  backup:
    type: cloudify.nodes.gcp.Snapshot
    properties: { disk_name: data }
  route:
    type: cloudify.nodes.gcp.Route
    properties: { name: via-web, dest_range: 192.168.0.0/16 }
    relationships:
      - { type: cloudify.relationships.connected_to, target: net }
      - { type: cloudify.relationships.connected_to, target: vm }
  hidden_vm:
    type: cloudify.nodes.gcp.Instance
    properties: { name: hidden, image_id: projects/debian-cloud/global/images/family/debian-12, external_ip: true }
  no_address:
    type: cloudify.nodes.gcp.Access
    properties: { name: External NAT, interface: nic0 }
    relationships: [{ type: cloudify.relationships.gcp.instance_remove_access_config, target: hidden_vm }]
