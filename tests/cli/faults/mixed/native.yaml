tosca_definitions_version: cloudify_dsl_1_5
imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-fabric-plugin
  - plugin:cloudify-kubernetes-plugin
  - plugin:cloudify-helm-plugin
  - plugin:cloudify-gcp-plugin
  - plugin:cloudify-aws-plugin

# A new `version` updates some resources in place, two of them with a stop, renames some, and replaces others.
inputs:
  version: { type: string }
  namespace: { type: string }
  world: { type: string }
  ssh_port: { type: integer }

dsl_definitions:
  - &version { get_input: version }
  - &planted { get_secret: planted }
  - &namespace { namespace: { get_input: namespace } }
  - &marker { world: { get_input: world }, version: *version, planted: *planted }
  - &login { host: 127.0.0.1, port: { get_input: ssh_port }, user: centos, key: { get_secret: ssh_key } }
  - &aws
    aws_access_key_id: { get_secret: aws_access_key_id }
    aws_secret_access_key: { get_secret: aws_secret_access_key }
    region_name: us-east-1

node_templates:
  local:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: { implementation: mark.sh, inputs: *marker }
        delete: { implementation: unmark.sh, inputs: *marker }
  remote:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: fabric.fabric_plugin.tasks.run_script
          inputs: { script_path: mark.sh, fabric_env: *login, process: { env: *marker } }
        delete:
          implementation: fabric.fabric_plugin.tasks.run_script
          inputs: { script_path: unmark.sh, fabric_env: *login, process: { env: *marker } }

  secret:
    type: cloudify.nodes.kubernetes.resources.Secret
    properties:
      options: *namespace
      definition: { apiVersion: v1, kind: Secret, metadata: { name: login }, stringData: { word: *planted } }
  renamed:
    type: cloudify.nodes.kubernetes.resources.ConfigMap
    properties:
      options: *namespace
      definition:
        apiVersion: v1
        kind: ConfigMap
        metadata: { name: { concat: [named-, *version] } }
        data: { version: { get_attribute: [local, version] } }
    relationships: [{ type: cloudify.relationships.depends_on, target: local }]
  release:
    type: cloudify.nodes.helm.Release
    properties:
      client_config: { configuration: {} }
      resource_config:
        name: site
        chart: chart
        set_values: [{ name: version, value: *version }, { name: word, value: *planted }]
        flags: [{ name: namespace, value: { get_input: namespace } }]
    relationships: [{ type: cloudify.relationships.depends_on, target: secret }]
  child:
    type: cloudify.nodes.Component
    properties:
      resource_config:
        blueprint: { blueprint_archive: child }
        deployment: { id: child, inputs: { <<: *namespace, version: *version, word: *planted } }

  network:
    type: cloudify.nodes.gcp.Network
    properties: { name: network }
  topic:
    type: cloudify.nodes.gcp.Topic
    properties: { name: { concat: [topic-, *version] } }
  machine:
    type: cloudify.nodes.gcp.Instance
    properties:
      name: machine
      agent_config: { install_method: none }
      image_id: projects/debian-cloud/global/images/family/debian-12
      instance_type: { concat: [n1-standard-, *version] }
      additional_settings: { labels: { version: *version } }

  vpc:
    type: cloudify.nodes.aws.ec2.Vpc
    properties: { client_config: *aws, resource_config: { CidrBlock: 10.0.0.0/16 } }
  subnet:
    type: cloudify.nodes.aws.ec2.Subnet
    properties:
      client_config: *aws
      resource_config: { CidrBlock: { concat: ["10.0.", *version, ".0/24"] }, AvailabilityZone: us-east-1a }
    relationships: [{ type: cloudify.relationships.contained_in, target: vpc }]
  interface:
    type: cloudify.nodes.aws.ec2.Interface
    properties: { client_config: *aws }
    relationships: [{ type: cloudify.relationships.depends_on, target: subnet }]
  vm:
    type: cloudify.nodes.aws.ec2.Instances
    properties:
      client_config: *aws
      agent_config: { install_method: none }
      resource_config: { ImageId: ami-03cf127a, InstanceType: { concat: [m, *version, .xlarge] } }
