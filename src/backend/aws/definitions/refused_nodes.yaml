# Node types that a blueprint may hold, but whose operations are refused before anything runs.
  $.aws.nodes.ElasticLoadBalancer:
    derived_from: $.nodes.LoadBalancer
    description: *refused
    properties:
      <<: *legacy
      elb_name: *string
      zones: {}
      security_groups: *list
      listeners: {}
      health_checks: *list
      scheme: *blank
      subnets: *list
      complex_listeners: *list
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.ec2.elasticloadbalancer.create
        start: aws.cloudify_aws.ec2.elasticloadbalancer.start
        delete: aws.cloudify_aws.ec2.elasticloadbalancer.delete
      $.interfaces.validation: { creation: aws.cloudify_aws.ec2.elasticloadbalancer.creation_validation }
  $.aws.nodes.VPNGateway:
    derived_from: $.aws.nodes.Gateway
    description: *refused
    properties: { type: { default: ipsec.1 }, availability_zone: { default: '' } }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.vpc.gateway.create_vpn_gateway
        start: aws.cloudify_aws.vpc.gateway.start_vpn_gateway
        delete: aws.cloudify_aws.vpc.gateway.delete_vpn_gateway
  $.aws.nodes.CustomerGateway:
    derived_from: $.aws.nodes.Gateway
    description: *refused
    properties: { type: { default: ipsec.1 }, ip_address: {}, bgp_asn: {} }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.vpc.gateway.create_customer_gateway
        start: aws.cloudify_aws.vpc.gateway.start_customer_gateway
        delete: aws.cloudify_aws.vpc.gateway.delete_customer_gateway
  $.aws.nodes.ACL:
    derived_from: $.nodes.Root
    description: *refused
    properties: { <<: *legacy, acl_network_entries: *list }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.vpc.networkacl.create_network_acl
        start: aws.cloudify_aws.vpc.networkacl.start_network_acl
        delete: aws.cloudify_aws.vpc.networkacl.delete_network_acl
      $.interfaces.validation: { creation: aws.cloudify_aws.vpc.networkacl.creation_validation }
  $.aws.nodes.DHCPOptions:
    derived_from: $.nodes.Root
    description: *refused
    properties:
      <<: *legacy
      domain_name: *optional
      domain_name_servers: *list
      ntp_servers: *list
      netbios_name_servers: *list
      netbios_node_type: { default: '' }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.vpc.dhcp.create_dhcp_options
        start: aws.cloudify_aws.vpc.dhcp.start_dhcp_options
        delete: aws.cloudify_aws.vpc.dhcp.delete_dhcp_options
      $.interfaces.validation: { creation: aws.cloudify_aws.vpc.dhcp.creation_validation }
  $.nodes.aws.ec2.VpcPeering:
    derived_from: $.nodes.aws.ec2.BaseType
    description: *refused
    properties: { resource_config: { type: $.datatypes.aws.ec2.VpcPeering.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.modify, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.delete, inputs: *in }
  $.nodes.aws.ec2.VpcPeeringRequest:
    derived_from: $.nodes.Root
    description: *refused
    properties:
      <<: *common
      resource_config: { type: $.datatypes.aws.ec2.VpcPeeringRequest.config, required: false }
  $.nodes.aws.ec2.VpcPeeringAcceptRequest:
    derived_from: $.nodes.aws.ec2.VpcPeeringRequest
    description: *refused
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.accept, inputs: *in }
  $.nodes.aws.ec2.VpcPeeringRejectRequest:
    derived_from: $.nodes.aws.ec2.VpcPeeringRequest
    description: *refused
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.vpc_peering.reject, inputs: *in }
  $.nodes.aws.ec2.SpotInstances:
    derived_from: $.nodes.Compute
    description: *refused
    properties:
      <<: *common
      Tags: *optional
      resource_config: { type: $.datatypes.aws.ec2.SpotInstances.config, required: false }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.spot_instances.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.spot_instances.create, inputs: *in }
        configure: { implementation: aws.cloudify_aws.ec2.resources.spot_instances.configure, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.spot_instances.stop, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.spot_instances.delete, inputs: *in }
  $.nodes.aws.ec2.SpotFleetRequest:
    derived_from: $.nodes.aws.ec2.BaseType
    description: *refused
    properties: { resource_config: { type: $.datatypes.aws.ec2.SpotFleetRequest.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.spot_fleet_request.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.spot_fleet_request.create, inputs: *in }
        poststart: { implementation: aws.cloudify_aws.ec2.resources.spot_fleet_request.poststart, inputs: *in }
        delete:
          implementation: aws.cloudify_aws.ec2.resources.spot_fleet_request.delete
          inputs: { <<: *in, terminate_instances: *on }
  $.nodes.aws.ec2.NetworkACL:
    derived_from: $.nodes.aws.ec2.BaseType
    description: *refused
    properties: { resource_config: { type: $.datatypes.aws.ec2.NetworkACL.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.networkacl.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.networkacl.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.networkacl.attach, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.networkacl.detach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.networkacl.delete, inputs: *in }
  $.nodes.aws.ec2.NetworkAclEntry:
    derived_from: $.nodes.Root
    description: *refused
    properties: { <<: *common, resource_config: { type: $.datatypes.aws.ec2.NetworkAclEntry.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.networkaclentry.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.networkaclentry.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.networkaclentry.delete, inputs: *in }
  $.nodes.aws.ec2.DHCPOptions:
    derived_from: $.nodes.Root
    description: *refused
    properties: { <<: *common, resource_config: { type: $.datatypes.aws.ec2.DHCPOptions.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.dhcp.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.dhcp.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.dhcp.attach, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.dhcp.detach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.dhcp.delete, inputs: *in }
  $.nodes.aws.ec2.VPNGateway:
    derived_from: $.nodes.aws.ec2.BaseType
    description: *refused
    properties: { resource_config: { type: $.datatypes.aws.ec2.VPNGateway.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.vpn_gateway.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.vpn_gateway.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.vpn_gateway.attach, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.vpn_gateway.detach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.vpn_gateway.delete, inputs: *in }
  $.nodes.aws.ec2.VPNConnection:
    derived_from: $.nodes.Root
    description: *refused
    properties: { <<: *common, resource_config: { type: $.datatypes.aws.ec2.VPNConnection.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.vpn_connection.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.vpn_connection.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.vpn_connection.delete, inputs: *in }
  $.nodes.aws.ec2.VPNConnectionRoute:
    derived_from: $.nodes.Root
    description: *refused
    properties:
      <<: *common
      resource_config: { type: $.datatypes.aws.ec2.VPNConnectionRoute.config, required: false }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.vpn_connection_route.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.vpn_connection_route.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.vpn_connection_route.delete, inputs: *in }
  $.nodes.aws.ec2.CustomerGateway:
    derived_from: $.nodes.aws.ec2.BaseType
    description: *refused
    properties: { resource_config: { type: $.datatypes.aws.ec2.CustomerGateway.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.customer_gateway.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.customer_gateway.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.customer_gateway.delete, inputs: *in }
  $.nodes.aws.ec2.TransitGateway:
    derived_from: $.nodes.aws.ec2.BaseType
    description: *refused
    properties: { resource_config: { type: $.datatypes.aws.ec2.TransitGateway.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway.delete, inputs: *in }
  $.nodes.aws.ec2.TransitGatewayRouteTable:
    derived_from: $.nodes.aws.ec2.BaseType
    description: *refused
    properties: { resource_config: { type: $.datatypes.aws.ec2.TransitGatewayRouteTable.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_routetable.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_routetable.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_routetable.attach, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_routetable.detach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_routetable.delete, inputs: *in }
  $.nodes.aws.ec2.TransitGatewayRoute:
    derived_from: $.nodes.Root
    description: *refused
    properties:
      <<: *common
      resource_config: { type: $.datatypes.aws.ec2.TransitGatewayRoute.config, required: false }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_route.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_route.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.transit_gateway_route.delete, inputs: *in }
  $.nodes.aws.ec2.Tags:
    derived_from: $.nodes.Root
    description: *refused
    properties: { <<: *common, resource_config: { type: $.datatypes.aws.ec2.Tags.config, required: false } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.tags.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.tags.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.tags.delete, inputs: *in }
