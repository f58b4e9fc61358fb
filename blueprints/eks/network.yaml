# A VPC with a public subnet in each of two zones, which is the least that EKS takes.
tosca_definitions_version: cloudify_dsl_1_5

dsl_definitions:
  network_aws: &aws
    aws_access_key_id: { get_secret: aws_access_key_id }
    aws_secret_access_key: { get_secret: aws_secret_access_key }
    region_name: { get_input: region }

node_templates:
  vpc:
    type: cloudify.nodes.aws.ec2.Vpc
    properties:
      client_config: *aws
      resource_config: { CidrBlock: 10.20.0.0/16 }
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          inputs:
            modify_vpc_attribute_args: { EnableDnsHostnames: { Value: true } }

  subnet_a:
    type: cloudify.nodes.aws.ec2.Subnet
    properties:
      client_config: *aws
      resource_config: { CidrBlock: 10.20.0.0/20, AvailabilityZone: { concat: [{ get_input: region }, a] } }
    interfaces: &public
      cloudify.interfaces.lifecycle:
        create:
          inputs:
            modify_subnet_attribute_args: { MapPublicIpOnLaunch: { Value: true } }
    relationships: &in_vpc
      - { type: cloudify.relationships.contained_in, target: vpc }

  subnet_b:
    type: cloudify.nodes.aws.ec2.Subnet
    properties:
      client_config: *aws
      resource_config: { CidrBlock: 10.20.16.0/20, AvailabilityZone: { concat: [{ get_input: region }, b] } }
    interfaces: *public
    relationships: *in_vpc

  gateway:
    type: cloudify.nodes.aws.ec2.InternetGateway
    properties:
      client_config: *aws
    relationships: *in_vpc

  route_table:
    type: cloudify.nodes.aws.ec2.RouteTable
    properties:
      client_config: *aws
    relationships:
      - { type: cloudify.relationships.contained_in, target: vpc }
      - { type: cloudify.relationships.connected_to, target: subnet_a }
      - { type: cloudify.relationships.connected_to, target: subnet_b }

  default_route:
    type: cloudify.nodes.aws.ec2.Route
    properties:
      client_config: *aws
      resource_config:
        kwargs: { DestinationCidrBlock: 0.0.0.0/0 }
    relationships:
      - { type: cloudify.relationships.contained_in, target: route_table }
      - { type: cloudify.relationships.connected_to, target: gateway }
