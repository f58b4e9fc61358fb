# The current plugin's node types.
  $.nodes.aws.iam.Role:
    derived_from: $.nodes.Root
    description: An IAM role with its managed policies.
    properties:
      <<: *common
      policy_arns: { type: list, default: [] }
      resource_config: { type: $.datatypes.aws.iam.Role.config, required: false }
    runtime_properties:
      aws_resource_id: *id
      aws_resource_arn: *arn
      account_id: { description: The account that it is in }
      policies: { description: The policies that the blueprint attached }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.iam.resources.role.precreate, inputs: *in }
        create: { implementation: aws.cloudify_aws.iam.resources.role.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.iam.resources.role.delete, inputs: *in }
  $.nodes.aws.ec2.BaseType:
    derived_from: $.nodes.Root
    description: The parent of the EC2 types that take tags.
    properties: { <<: *common, Tags: *optional, cloudify_tagging: *on }
    runtime_properties:
      aws_resource_id: *id
      create_response: { description: The resource as described after creation }
      resource_config: { description: The parameters with `kwargs` flattened }
  $.nodes.aws.ec2.Vpc:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A virtual private cloud.
    properties: { resource_config: { type: $.datatypes.aws.ec2.Vpc.config, required: false } }
    runtime_properties: { main_route_table_id: { description: The route table that came with it }, resource: *resource }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.vpc.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.vpc.create, inputs: *in }
        poststart: { implementation: aws.cloudify_aws.ec2.resources.vpc.poststart, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.vpc.delete, inputs: *in }
        modify_vpc_attribute: { implementation: aws.cloudify_aws.ec2.resources.vpc.modify_vpc_attribute, inputs: *in }
        check_drift: aws.cloudify_aws.ec2.resources.vpc.check_drift
  $.nodes.aws.ec2.Subnet:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A subnet of a VPC.
    properties:
      resource_config: { type: $.datatypes.aws.ec2.Subnet.config, required: false }
      use_available_zones: *flag
    runtime_properties: { resource: *resource }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.subnet.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.subnet.create, inputs: *in }
        poststart: { implementation: aws.cloudify_aws.ec2.resources.subnet.poststart, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.subnet.delete, inputs: *in }
        modify_subnet_attribute:
          implementation: aws.cloudify_aws.ec2.resources.subnet.modify_subnet_attribute
          inputs: *in
        check_drift: aws.cloudify_aws.ec2.resources.subnet.check_drift
  $.nodes.aws.ec2.SecurityGroup:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A security group, without rules.
    properties: { resource_config: { type: $.datatypes.aws.ec2.SecurityGroup.config, required: false } }
    runtime_properties: { resource: *resource }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: aws.cloudify_aws.ec2.resources.securitygroup.prepare
        create: aws.cloudify_aws.ec2.resources.securitygroup.create
        poststart: aws.cloudify_aws.ec2.resources.securitygroup.poststart
        delete: aws.cloudify_aws.ec2.resources.securitygroup.delete
        check_drift: aws.cloudify_aws.ec2.resources.securitygroup.check_drift
  $.nodes.aws.ec2.SecurityGroupRuleIngress:
    derived_from: $.nodes.Root
    description: Inbound rules of the group that contains them.
    properties:
      <<: *common
      resource_config: { type: $.datatypes.aws.ec2.SecurityGroupRules.config, required: false }
    interfaces:
      $.interfaces.lifecycle:
        start: aws.cloudify_aws.ec2.resources.securitygroup.authorize_ingress_rules
        poststart: aws.cloudify_aws.ec2.resources.securitygroup.poststart_authorize
        stop: aws.cloudify_aws.ec2.resources.securitygroup.revoke_ingress_rules
        check_drift: aws.cloudify_aws.ec2.resources.securitygroup.check_drift
  $.nodes.aws.ec2.SecurityGroupRuleEgress:
    derived_from: $.nodes.Root
    description: Outbound rules of the group that contains them.
    properties:
      <<: *common
      resource_config: { type: $.datatypes.aws.ec2.SecurityGroupRules.config, required: false }
    interfaces:
      $.interfaces.lifecycle:
        start: { implementation: aws.cloudify_aws.ec2.resources.securitygroup.authorize_egress_rules, inputs: *in }
        poststart: { implementation: aws.cloudify_aws.ec2.resources.securitygroup.poststart_authorize, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.securitygroup.revoke_egress_rules, inputs: *in }
        check_drift: aws.cloudify_aws.ec2.resources.securitygroup.check_drift
  $.nodes.aws.ec2.NATGateway:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A NAT gateway in the related subnet, with the related elastic IP.
    properties: { resource_config: { type: $.datatypes.aws.ec2.NATGateway.config, required: false } }
    runtime_properties: { allocation_id: { description: The allocation of the elastic IP } }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.nat_gateway.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.nat_gateway.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.nat_gateway.delete, inputs: *in }
  $.nodes.aws.ec2.Interface:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A network interface in the related subnet and groups.
    properties: { resource_config: { type: $.datatypes.aws.ec2.Interface.config, required: false } }
    runtime_properties: { attachment_id: { description: Its attachment to a VM }, resource: *resource }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.eni.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.eni.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.eni.attach, inputs: *in }
        poststart: aws.cloudify_aws.ec2.resources.eni.poststart
        stop: { implementation: aws.cloudify_aws.ec2.resources.eni.detach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.eni.delete, inputs: *in }
        modify_network_interface_attribute:
          implementation: aws.cloudify_aws.ec2.resources.eni.modify_network_interface_attribute
          inputs: *in
        check_drift: aws.cloudify_aws.ec2.resources.eni.check_drift
  $.nodes.aws.ec2.Instances:
    derived_from: $.nodes.Compute
    description: An EC2 virtual machine.
    properties:
      <<: *common
      Tags: *optional
      cloudify_tagging: *on
      resource_config: { type: $.datatypes.aws.ec2.Instances.config, required: false }
      use_ipv6_ip: *off
      use_public_ip: *off
      use_password: *off
    runtime_properties:
      aws_resource_id: *id
      ip: { description: The address that scripts connect to }
      public_ip_address: { description: Its public address }
      private_ip_address: { description: Its main private address }
      ipv4_addresses: { description: Its private IPv4 addresses }
      ipv6_addresses: { description: Its IPv6 addresses }
      resource: *resource
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.instances.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.instances.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.instances.start, inputs: *in }
        poststart: { implementation: aws.cloudify_aws.ec2.resources.instances.poststart, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.instances.stop, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.instances.delete, inputs: *in }
        modify_instance_attribute:
          implementation: aws.cloudify_aws.ec2.resources.instances.modify_instance_attribute
          inputs: *in
        check_drift: aws.cloudify_aws.ec2.resources.instances.check_drift
  $.nodes.aws.ec2.Keypair:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A key pair, imported from a public key or generated by AWS.
    properties:
      resource_config: { type: $.datatypes.aws.ec2.Keypair.config, required: false }
      log_create_response: { default: false }
      store_in_runtime_properties: { default: false }
      create_secret: { default: false }
      secret_name: *optional
      update_existing_secret: { default: false }
      cloudify_tagging: { default: false }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.keypair.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.keypair.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.keypair.delete, inputs: *in }
  $.nodes.aws.ec2.ElasticIP:
    derived_from: $.nodes.Root
    description: A fixed public address on the related interface. The address is its id.
    properties:
      <<: *common
      Tags: *optional
      resource_config: { type: $.datatypes.aws.ec2.ElasticIP.config, required: false }
      use_unassociated_addresses: { default: false }
      attach_existing_address: { default: false }
    runtime_properties:
      aws_resource_id: *id
      allocation_id: { description: The allocation of the elastic IP }
      association_id: { description: Its association }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.elasticip.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.elasticip.create, inputs: *in }
        start:
          implementation: aws.cloudify_aws.ec2.resources.elasticip.attach
          inputs: { <<: *in, force_operation: { default: true } }
        stop:
          implementation: aws.cloudify_aws.ec2.resources.elasticip.detach
          inputs: { <<: *in, force_operation: { default: true } }
        delete: { implementation: aws.cloudify_aws.ec2.resources.elasticip.delete, inputs: *in }
  $.nodes.aws.ec2.InternetGateway:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A gateway from the related VPC to the internet.
    properties: { resource_config: { type: $.datatypes.aws.ec2.InternetGateway.config, required: false } }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.internet_gateway.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.internet_gateway.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.internet_gateway.attach, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.internet_gateway.detach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.internet_gateway.delete, inputs: *in }
  $.nodes.aws.ec2.RouteTable:
    derived_from: $.nodes.aws.ec2.BaseType
    description: A route table for the related subnets.
    properties: { resource_config: { type: $.datatypes.aws.ec2.RouteTable.config, required: false } }
    runtime_properties: { association_ids: { description: Its associations with subnets } }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.routetable.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.routetable.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.ec2.resources.routetable.attach, inputs: *in }
        stop: { implementation: aws.cloudify_aws.ec2.resources.routetable.detach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.routetable.delete, inputs: *in }
  $.nodes.aws.ec2.Route:
    derived_from: $.nodes.Root
    description: A route in the related table, to the related gateway.
    properties: { <<: *common, resource_config: { type: $.datatypes.aws.ec2.Route.config, required: false } }
    runtime_properties: { routetable_id: { description: The table that it is in } }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.route.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.route.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.route.delete, inputs: *in }
  $.nodes.aws.ec2.Image:
    derived_from: $.nodes.Root
    description: A machine image, by default the first existing one that matches.
    properties:
      <<: *common
      use_external_resource: *on
      resource_config: { type: $.datatypes.aws.ec2.Image.config, required: false }
    runtime_properties: { aws_resource_id: *id }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.image.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.image.create, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.image.delete, inputs: *in }
  $.nodes.aws.ec2.EBSVolume:
    derived_from: $.nodes.aws.ec2.BaseType
    description: An EBS volume.
    properties:
      <<: *common
      device_name: *blank
      resource_config: { type: $.datatypes.aws.ec2.EBSVolume.config, required: false }
      use_available_zones: *flag
    runtime_properties: { ebs_create: { description: The volume as described after creation }, resource: *resource }
    interfaces:
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.ec2.resources.ebs.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.ebs.create, inputs: *in }
        poststart: { implementation: aws.cloudify_aws.ec2.resources.ebs.poststart, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.ebs.delete, inputs: *in }
  $.nodes.aws.ec2.EBSAttachment:
    derived_from: $.nodes.Root
    description: The attachment of a volume to a virtual machine.
    properties: { <<: *common, resource_config: { type: $.datatypes.aws.ec2.EBSAttachment.config, required: false } }
    runtime_properties: { ebs_attach: { description: The volume's id with the VM and the device } }
    interfaces:
      $.interfaces.lifecycle:
        prepare: { implementation: aws.cloudify_aws.ec2.resources.ebs.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.ec2.resources.ebs.attach, inputs: *in }
        delete: { implementation: aws.cloudify_aws.ec2.resources.ebs.detach, inputs: *in }
  $.nodes.aws.eks.Cluster:
    derived_from: $.nodes.Root
    description: An EKS cluster.
    properties:
      <<: *common
      cloudify_tagging: *on
      resource_config: { type: $.datatypes.aws.EKS.Cluster.config, required: false }
      store_kube_config_in_runtime: *on
    runtime_properties:
      aws_resource_id: *id
      aws_resource_arn: *arn
      resource: *resource
      kubeconf: { description: A kubeconfig whose token ctl renews when it uses it }
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.eks.resources.cluster.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.eks.resources.cluster.create, inputs: *in }
        poststart: { implementation: aws.cloudify_aws.eks.resources.cluster.poststart, inputs: *in }
        delete: { implementation: aws.cloudify_aws.eks.resources.cluster.delete, inputs: *in }
        check_drift: aws.cloudify_aws.eks.resources.cluster.check_drift
  $.nodes.aws.eks.NodeGroup:
    derived_from: $.nodes.Root
    description: A managed group of workers in an EKS cluster.
    properties:
      <<: *common
      cloudify_tagging: *on
      resource_config: { type: $.datatypes.aws.EKS.NodeGroup.config, required: false }
    runtime_properties:
      aws_resource_id: *id
      aws_resource_arn: *arn
      cluster_name: { description: Its cluster }
      resource: *resource
    interfaces:
      $.interfaces.validation: *status
      $.interfaces.lifecycle:
        precreate: { implementation: aws.cloudify_aws.eks.resources.node_group.prepare, inputs: *in }
        create: { implementation: aws.cloudify_aws.eks.resources.node_group.create, inputs: *in }
        start: { implementation: aws.cloudify_aws.eks.resources.node_group.start, inputs: *in }
        poststart: aws.cloudify_aws.eks.resources.node_group.poststart
        delete: { implementation: aws.cloudify_aws.eks.resources.node_group.delete, inputs: *in }
        check_drift: aws.cloudify_aws.eks.resources.node_group.check_drift
