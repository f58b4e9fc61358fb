# The 1.x plugin's node types.
  $.aws.nodes.Instance:
    derived_from: $.nodes.Compute
    description: An EC2 virtual machine.
    properties:
      <<: *legacy
      name: { default: '' }
      image_id: *string
      instance_type: *string
      use_password: { default: false }
      parameters: *map
    runtime_properties:
      aws_resource_id: *id
      reservation_id: { description: The launch that made it }
      vpc_id: { description: Its VPC }
      subnet_id: { description: Its subnet }
      placement: { description: Its availability zone }
      ip: { description: The address that scripts connect to }
      public_ip_address: { description: Its public address }
      private_dns_name: { description: Its name inside the VPC }
      public_dns_name: { description: Its public name }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.ec2.instance.create
        start:
          implementation: aws.cloudify_aws.ec2.instance.start
          inputs: { start_retry_interval: { type: integer, default: 30 }, private_key_path: *blank }
        stop: aws.cloudify_aws.ec2.instance.stop
        delete: aws.cloudify_aws.ec2.instance.delete
      $.interfaces.validation: { creation: aws.cloudify_aws.ec2.instance.creation_validation }
  $.aws.nodes.WindowsInstance:
    derived_from: $.aws.nodes.Instance
    description: A Windows virtual machine, whose password is decrypted at the start.
    properties:
      use_password: { default: true }
      os_family: { default: windows }
      agent_config: { type: $.datatypes.AgentConfig, default: { port: 5985 } }
    runtime_properties: { password: { description: The administrator's password } }
  $.aws.nodes.ElasticIP:
    derived_from: $.nodes.VirtualIP
    description: A fixed public address, which is also its id.
    properties: { <<: *legacy, domain: *optional }
    runtime_properties:
      aws_resource_id: *id
      allocation_id: { description: The allocation of the elastic IP }
      instance_id: { description: The VM that it is attached to }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.ec2.elasticip.create
        delete: aws.cloudify_aws.ec2.elasticip.delete
      $.interfaces.validation: { creation: aws.cloudify_aws.ec2.elasticip.creation_validation }
  $.aws.nodes.SecurityGroup:
    derived_from: $.nodes.SecurityGroup
    description: A security group with its rules.
    properties: { <<: *legacy, description: *string, rules: *list }
    runtime_properties: { aws_resource_id: *id }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.ec2.securitygroup.create
        start: aws.cloudify_aws.ec2.securitygroup.start
        delete: aws.cloudify_aws.ec2.securitygroup.delete
      $.interfaces.validation: { creation: aws.cloudify_aws.ec2.securitygroup.creation_validation }
  $.aws.nodes.Volume:
    derived_from: $.nodes.Volume
    description: An EBS volume.
    properties: { <<: *legacy, size: *string, zone: *string, device: *string }
    runtime_properties:
      aws_resource_id: *id
      zone: { description: Its availability zone }
      instance_id: { description: The VM that it is attached to }
      device: { description: Its device on that VM }
      snapshots_ids: { description: The snapshots taken of it }
    interfaces:
      $.interfaces.lifecycle:
        create: { implementation: aws.cloudify_aws.ec2.ebs.create, inputs: { args: *map } }
        start: aws.cloudify_aws.ec2.ebs.start
        delete: { implementation: aws.cloudify_aws.ec2.ebs.delete, inputs: { args: *map } }
      $.interfaces.validation: { creation: aws.cloudify_aws.ec2.ebs.creation_validation }
      $.interfaces.aws.snapshot:
        create: { implementation: aws.cloudify_aws.ec2.ebs.create_snapshot, inputs: { args: *map } }
  $.aws.nodes.KeyPair:
    derived_from: $.nodes.Root
    description: A key pair that AWS generates, with its private half in a local file.
    properties: { <<: *legacy, private_key_path: *string }
    runtime_properties: { aws_resource_id: *id }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.ec2.keypair.create
        delete: aws.cloudify_aws.ec2.keypair.delete
      $.interfaces.validation: { creation: aws.cloudify_aws.ec2.keypair.creation_validation }
  $.aws.nodes.VPC:
    derived_from: $.nodes.Network
    description: A virtual private cloud.
    properties: { <<: *legacy, cidr_block: *string, instance_tenancy: { type: string, default: default } }
    runtime_properties:
      aws_resource_id: *id
      default_dhcp_options_id: { description: The DHCP options that it began with }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.vpc.vpc.create_vpc
        start: aws.cloudify_aws.vpc.vpc.start
        delete: aws.cloudify_aws.vpc.vpc.delete
      $.interfaces.validation: { creation: aws.cloudify_aws.vpc.vpc.creation_validation }
  $.aws.nodes.Subnet:
    derived_from: $.nodes.Subnet
    description: A subnet of a VPC.
    properties: { <<: *legacy, cidr_block: *string, availability_zone: { default: '' } }
    runtime_properties: { aws_resource_id: *id }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.vpc.subnet.create_subnet
        start: aws.cloudify_aws.vpc.subnet.start_subnet
        delete: aws.cloudify_aws.vpc.subnet.delete_subnet
      $.interfaces.validation: { creation: aws.cloudify_aws.vpc.subnet.creation_validation }
  $.aws.nodes.Gateway:
    derived_from: $.nodes.Root
    description: The parent of the gateway types.
    properties: *legacy
    interfaces:
      $.interfaces.validation: { creation: aws.cloudify_aws.vpc.gateway.creation_validation }
  $.aws.nodes.InternetGateway:
    derived_from: $.aws.nodes.Gateway
    description: A gateway from a VPC to the internet.
    properties: { cidr_block: { default: '0.0.0.0/0' } }
    runtime_properties: { aws_resource_id: *id, vpc_id: { description: Its VPC } }
    interfaces:
      $.interfaces.lifecycle:
        create: aws.cloudify_aws.vpc.gateway.create_internet_gateway
        start: aws.cloudify_aws.vpc.gateway.start_internet_gateway
        delete: aws.cloudify_aws.vpc.gateway.delete_internet_gateway
  $.aws.nodes.RouteTable:
    derived_from: $.nodes.Root
    description: A route table with its routes.
    properties: *legacy
    runtime_properties:
      aws_resource_id: *id
      vpc_id: { description: Its VPC }
      routes: { description: The routes that the blueprint added }
      association_id: { description: Its association }
      subnet_id: { description: Its subnet }
    interfaces:
      $.interfaces.lifecycle:
        create: { implementation: aws.cloudify_aws.vpc.routetable.create_route_table, inputs: { routes: *list } }
        start: aws.cloudify_aws.vpc.routetable.start_route_table
        delete: aws.cloudify_aws.vpc.routetable.delete_route_table
      $.interfaces.validation: { creation: aws.cloudify_aws.vpc.routetable.creation_validation }
  $.aws.nodes.Interface:
    derived_from: $.nodes.Port
    description: A network interface.
    properties: { <<: *legacy, parameters: *map }
    runtime_properties:
      aws_resource_id: *id
      subnet_id: { description: Its subnet }
      vpc_id: { description: Its VPC }
      private_ip_address: { description: Its main private address }
      mac_address: { description: Its hardware address }
      groups: { description: The ids of its security groups }
      attachment_id: { description: Its attachment to a VM }
    interfaces:
      $.interfaces.lifecycle:
        create: { implementation: aws.cloudify_aws.ec2.eni.create, inputs: { args: *map } }
        start: aws.cloudify_aws.ec2.eni.start
        delete: { implementation: aws.cloudify_aws.ec2.eni.delete, inputs: { args: *map } }
  $.aws.nodes.SecurityGroupRule:
    derived_from: $.nodes.Root
    description: Rules that the groups which use them take on.
    properties:
      use_external_resource: *off
      resource_id: *blank
      rule: *list
      aws_config: { type: $.datatypes.aws.Config }
  $.aws.nodes.SecurityGroupRule.Multi:
    derived_from: $.aws.nodes.SecurityGroupRule
    description: Rules that are added to the group which contains them.
    interfaces:
      $.interfaces.lifecycle:
        create: { implementation: aws.cloudify_aws.ec2.securitygroup.create_rule, inputs: { args: *map } }
        delete: { implementation: aws.cloudify_aws.ec2.securitygroup.delete_rule, inputs: { args: *map } }
