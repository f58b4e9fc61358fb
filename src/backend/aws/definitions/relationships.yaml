relationships:
  $.aws.relationships.connected_to_elastic_ip:
    derived_from: $.relationships.connected_to
    description: Gives a VM or an interface the address.
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.ec2.elasticip.associate
        unlink: aws.cloudify_aws.ec2.elasticip.disassociate
  $.aws.relationships.instance_connected_to_elastic_ip:
    derived_from: $.aws.relationships.connected_to_elastic_ip
    description: Gives the VM the address.
  $.aws.relationships.instance_connected_to_keypair:
    derived_from: $.relationships.connected_to
    description: Launches the VM with the key pair.
  $.aws.relationships.connected_to_security_group:
    derived_from: $.relationships.connected_to
    description: Puts the interface in the group.
  $.aws.relationships.instance_connected_to_security_group:
    derived_from: $.aws.relationships.connected_to_security_group
    description: Puts the VM in the group.
  $.aws.relationships.instance_connected_to_load_balancer:
    derived_from: $.relationships.connected_to
    description: *refused
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.ec2.elasticloadbalancer.associate
        unlink: aws.cloudify_aws.ec2.elasticloadbalancer.disassociate
  $.aws.relationships.volume_connected_to_instance:
    derived_from: $.relationships.connected_to
    description: Attaches the volume to the VM.
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: aws.cloudify_aws.ec2.ebs.associate
          inputs: { args: *map, force: { default: false } }
        unlink:
          implementation: aws.cloudify_aws.ec2.ebs.disassociate
          inputs: { args: *map, force: { default: false } }
  $.aws.relationships.subnet_contained_in_vpc:
    derived_from: $.relationships.contained_in
    description: Makes the subnet in the VPC.
  $.aws.relationships.routetable_contained_in_vpc:
    derived_from: $.relationships.contained_in
    description: Makes the route table in the VPC.
  $.aws.relationships.routetable_associated_with_subnet:
    derived_from: $.relationships.connected_to
    description: Routes the subnet by the table.
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.vpc.routetable.associate_route_table
        unlink: aws.cloudify_aws.vpc.routetable.disassociate_route_table
  $.aws.relationships.route_table_to_gateway:
    derived_from: $.relationships.connected_to
    description: Adds a route to the gateway.
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: aws.cloudify_aws.vpc.routetable.create_route_to_gateway
          inputs: { destination_cidr_block: { default: '' } }
        unlink: aws.cloudify_aws.vpc.routetable.delete_route_from_gateway
  $.aws.relationships.gateway_connected_to_vpc:
    derived_from: $.relationships.connected_to
    description: Attaches the gateway to the VPC.
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.vpc.gateway.attach_gateway
        unlink: aws.cloudify_aws.vpc.gateway.detach_gateway
  $.aws.relationships.network_acl_contained_in_vpc:
    derived_from: $.relationships.contained_in
    description: *refused
  $.aws.relationships.network_acl_associated_with_subnet:
    derived_from: $.relationships.connected_to
    description: *refused
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.vpc.networkacl.associate_network_acl
        unlink: aws.cloudify_aws.vpc.networkacl.disassociate_network_acl
  $.aws.relationships.route_table_of_source_vpc_connected_to_target_peer_vpc:
    derived_from: $.relationships.connected_to
    description: Peers the table's VPC with another, with routes both ways.
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure:
          implementation: aws.cloudify_aws.vpc.vpc.create_vpc_peering_connection
          inputs: { target_account_id: { default: '' }, routes: *list }
        postconfigure: aws.cloudify_aws.vpc.vpc.accept_vpc_peering_connection
        unlink: aws.cloudify_aws.vpc.vpc.delete_vpc_peering_connection
  $.aws.relationships.dhcp_options_associated_with_vpc:
    derived_from: $.relationships.connected_to
    description: *refused
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.vpc.dhcp.associate_dhcp_options
        unlink: aws.cloudify_aws.vpc.dhcp.restore_dhcp_options
  $.aws.relationships.customer_gateway_connected_to_vpn_gateway:
    derived_from: $.relationships.connected_to
    description: *refused
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: { implementation: aws.cloudify_aws.vpc.gateway.create_vpn_connection, inputs: { routes: *list } }
        unlink: aws.cloudify_aws.vpc.gateway.delete_vpn_connection
  $.aws.relationships.instance_contained_in_subnet:
    derived_from: $.relationships.contained_in
    description: Launches the VM in the subnet.
  $.aws.relationships.instance_connected_to_subnet:
    derived_from: $.relationships.connected_to
    description: Launches the VM in the subnet.
  $.aws.relationships.security_group_contained_in_vpc:
    derived_from: $.relationships.contained_in
    description: Makes the group in the VPC.
  $.aws.relationships.connected_to_subnet:
    derived_from: $.relationships.connected_to
    description: Makes the interface in the subnet.
  $.aws.relationships.eni_connected_to_instance:
    derived_from: $.relationships.connected_to
    description: Attaches the interface to a running VM.
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: { implementation: aws.cloudify_aws.ec2.eni.associate, inputs: { args: *map } }
        unlink: { implementation: aws.cloudify_aws.ec2.eni.disassociate, inputs: { args: *map } }
  $.aws.relationships.instance_connected_to_eni:
    derived_from: $.relationships.connected_to
    description: Launches the VM with the interface.
  $.aws.relationships.security_group_uses_rule:
    derived_from: $.relationships.depends_on
    description: Adds the target's rules to the group.
  $.aws.relationships.rule_depends_on_security_group:
    derived_from: $.relationships.depends_on
    description: Makes the group the source of the first rule.
  $.aws.relationships.rule_contained_in_security_group:
    derived_from: $.relationships.contained_in
    description: Adds the rules to the group.
  $.relationships.aws.connected_to:
    derived_from: $.relationships.connected_to
    description: The parent of the current plugin's relationships.
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure: { implementation: '', inputs: { resource_config: *map } }
        postconfigure: { implementation: '', inputs: { resource_config: *map } }
        establish: { implementation: '', inputs: { resource_config: *map } }
        unlink: { implementation: '', inputs: { resource_config: *map } }
  $.relationships.aws.iam.role.connected_to:
    derived_from: $.relationships.aws.connected_to
    description: *refused
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.iam.resources.role.attach_to
        unlink: aws.cloudify_aws.iam.resources.role.detach_from
  $.relationships.aws.ebs.attachment.connected_to:
    derived_from: $.relationships.aws.connected_to
    description: Attaches the volume to the VM, at its `device_name`.
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.ec2.resources.ebs.attach_using_relationship
        unlink: aws.cloudify_aws.ec2.resources.ebs.detach_using_relationship
  $.relationships.aws.ec2.subnet_connected_to_vpc:
    derived_from: $.relationships.aws.connected_to
    description: Makes the subnet in the VPC, and lists it in the VPC's `subnets`.
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.ec2.resources.subnet.set_subnet
        unlink: aws.cloudify_aws.ec2.resources.subnet.unset_subnet
  $.relationships.aws.ec2.attach_transit_gateway_to_vpc:
    derived_from: $.relationships.aws.connected_to
    description: *refused
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        unlink:
          implementation: aws.cloudify_aws.ec2.resources.transit_gateway.delete_vpc_attachment
          inputs:
            transit_gateway_attachment_id: { type: string, default: { get_attribute: [SOURCE, TransitGatewayVpcAttachments, { get_attribute: [TARGET, aws_resource_id] }, TransitGatewayVpcAttachment, TransitGatewayAttachmentId] } }
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: aws.cloudify_aws.ec2.resources.transit_gateway.request_vpc_attachment
          inputs:
            transit_gateway_id: { type: string, default: { get_attribute: [SOURCE, aws_resource_id] } }
            vpc_id: { type: string, default: { get_attribute: [TARGET, create_response, vpc_id] } }
            SubnetIds: { type: list, default: [{ get_attribute: [TARGET, aws_resource_id] }] }
            Options: { type: dict, default: {} }
            TagSpecifications: { type: list, default: [] }
  $.relationships.aws.eks.connected_to_eks_cluster:
    derived_from: $.relationships.aws.connected_to
    description: Renews the token in the cluster's `kubeconf`.
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: aws.cloudify_aws.eks.resources.cluster.refresh_kubeconfig
        unlink: aws.cloudify_aws.eks.resources.cluster.refresh_kubeconfig
