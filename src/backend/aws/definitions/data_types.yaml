# What both generations of the plugin share, and their data types. The files of this folder are read as one.
plugins:
  aws:
    executor: central_deployment_agent
    package_name: cloudify-aws-plugin
    properties:
      aws_session_token: { type: string }
      aws_access_key_id: { type: string }
      aws_secret_access_key: { type: string }
      region_name: { type: string }
      endpoint_url: { type: string }
      api_version: { type: string }
      assume_role: { type: string }
      external_id: { type: string }

dsl_definitions:
  - &optional { required: false }
  - &text { type: string, required: false }
  - &number { type: integer, required: false }
  - &flag { type: boolean, required: false }
  - &string { type: string }
  - &blank { type: string, default: '' }
  - &off { type: boolean, default: false }
  - &on { type: boolean, default: true }
  - &map { default: {} }
  - &list { default: [] }
  - &refused Not supported.
  - &id { description: Its id or name at AWS }
  - &arn { description: Its ARN }
  - &resource { description: The resource as described after the start }
  - &status { check_status: aws.cloudify_aws.workflows.check_status.check_status }
  - &legacy
    use_external_resource: *off
    resource_id: *blank
    tags: *map
    aws_config: { type: $.datatypes.aws.Config, required: false }
  - &common
    use_external_resource: *off
    resource_id: *blank
    client_config: { type: $.datatypes.aws.ConnectionConfig, required: false }
  - &in
    aws_resource_id: { type: string, default: null, required: false }
    runtime_properties: { default: null, required: false }
    force_operation: { default: false }
    resource_config: *map

data_types:
  $.datatypes.aws.Config:
    properties:
      aws_access_key_id: *text
      aws_secret_access_key: *text
      region: *text
      ec2_region_name: *text
      ec2_region_endpoint: *text
      elb_region_name: *text
      elb_region_endpoint: *text
  $.datatypes.aws.Route:
    properties:
      route_table_id: *text
      destination_cidr_block: *string
      gateway_id: *text
      instance_id: *text
      interface_id: *text
      vpc_peering_connection_id: *text
  $.datatypes.aws.NetworkAclEntry:
    properties:
      rule_number: { type: integer }
      protocol: { type: integer }
      rule_action: *string
      cidr_block: *string
      egress: *off
      icmp_type: *number
      icmp_code: *number
      port_range_from: { type: integer }
      port_range_to: { type: integer }
  $.datatypes.aws.SecurityGroupRule:
    properties:
      egress: *off
      ip_protocol: *text
      from_port: *number
      to_port: *number
      cidr_ip: *text
      src_group_id: *text
  $.datatypes.aws.ConnectionConfig:
    properties:
      aws_session_token: *text
      aws_access_key_id: *text
      aws_secret_access_key: *text
      region_name: *text
      endpoint_url: *text
      api_version: *text
      assume_role: *text
      external_id: *text
      additional_config: *optional
  $.datatypes.aws.iam.Role.config:
    properties:
      AssumeRolePolicyDocument: { default: { Version: '2012-10-17', Statement: [{ Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: 'sts:AssumeRole' }] } }
      RoleName: { type: string, default: cfy_lambdarole }
      Path: *text
      kwargs: *map
  $.datatypes.aws.ec2.Vpc.config:
    properties: { CidrBlock: *string, kwargs: *map }
  $.datatypes.aws.ec2.VpcPeering.config: &open { properties: { kwargs: *map } }
  $.datatypes.aws.ec2.VpcPeeringRequest.config: *open
  $.datatypes.aws.ec2.Subnet.config:
    properties: { AvailabilityZone: *text, CidrBlock: *text, VpcId: *text, kwargs: *map }
  $.datatypes.aws.ec2.SecurityGroup.config:
    properties: { Description: *string, GroupName: *string, VpcId: *text, kwargs: *map }
  $.datatypes.aws.ec2.SecurityGroupRules.config:
    properties: { IpPermissions: *list, kwargs: *map }
  $.datatypes.aws.ec2.NATGateway.config:
    properties: { ConnectivityType: *text, kwargs: *map }
  $.datatypes.aws.ec2.NetworkACL.config: *open
  $.datatypes.aws.ec2.Interface.config: *open
  $.datatypes.aws.ec2.Instances.LaunchTemplate:
    properties: { LaunchTemplateId: *text, LaunchTemplateName: *text, Version: *text }
  $.datatypes.aws.ec2.Instances.config:
    properties:
      MinCount: { type: integer, default: 1 }
      MaxCount: { type: integer, default: 1 }
      ImageId: *text
      InstanceType: *text
      LaunchTemplate: { type: $.datatypes.aws.ec2.Instances.LaunchTemplate, required: false }
      kwargs: *map
  $.datatypes.aws.ec2.SpotInstances.config: *open
  $.datatypes.aws.ec2.SpotFleetRequest.config: *open
  $.datatypes.aws.ec2.Keypair.config:
    properties: { KeyName: *text, PublicKeyMaterial: *text, kwargs: *map }
  $.datatypes.aws.ec2.ElasticIP.config:
    properties: { Domain: { type: string, default: vpc }, kwargs: *map }
  $.datatypes.aws.ec2.NetworkAclEntry.config: *open
  $.datatypes.aws.ec2.DHCPOptions.config: *open
  $.datatypes.aws.ec2.VPNGateway.config: *open
  $.datatypes.aws.ec2.VPNConnection.config: *open
  $.datatypes.aws.ec2.VPNConnectionRoute.config: *open
  $.datatypes.aws.ec2.CustomerGateway.config: *open
  $.datatypes.aws.ec2.InternetGateway.config: *open
  $.datatypes.aws.ec2.TransitGateway.config: *open
  $.datatypes.aws.ec2.TransitGatewayRouteTable.config: *open
  $.datatypes.aws.ec2.TransitGatewayRoute.config: *open
  $.datatypes.aws.ec2.RouteTable.config: *open
  $.datatypes.aws.ec2.Route.config: *open
  $.datatypes.aws.ec2.Image.config.create.BlockDeviceMappings:
    properties:
      DeviceName: *text
      VirtualName: *text
      Ebs: { type: $.datatypes.aws.ec2.Image.config.create.BlockDeviceMappings.Ebs, required: false }
      NoDevice: *text
      kwargs: *map
  $.datatypes.aws.ec2.Image.config:
    properties:
      BlockDeviceMappings: { type: $.datatypes.aws.ec2.Image.config.create.BlockDeviceMappings, required: false }
      Description: *text
      DryRun: *flag
      InstanceId: *text
      Name: *text
      NoReboot: *flag
      TagSpecifications: { type: $.datatypes.aws.TagSpecifications, required: false }
      kwargs: *map
  $.datatypes.aws.ec2.Image.config.create.BlockDeviceMappings.Ebs:
    properties:
      DeleteOnTermination: *flag
      Iops: *number
      SnapshotId: *text
      VolumeSize: *number
      VolumeType: *text
      KmsKeyId: *text
      Throughput: *number
      OutpostArn: *text
      Encrypted: *flag
      kwargs: *map
  $.datatypes.aws.TagSpecifications:
    properties: { ResourceType: *text, Tags: { type: list, required: false } }
  $.datatypes.aws.ec2.Tags.config: *open
  $.datatypes.aws.ec2.EBSVolume.config:
    properties: { AvailabilityZone: *string, Size: *number, kwargs: *map }
  $.datatypes.aws.ec2.EBSAttachment.config: *open
  $.datatypes.aws.autoscaling.LaunchTemplate:
    properties: { LaunchTemplateId: *text, LaunchTemplateName: *text, Version: *text }
  $.datatypes.aws.EKS.Cluster.config: *open
  $.datatypes.aws.EKS.NodeGroup.config: *open
