tosca_definitions_version: cloudify_dsl_1_5

description: |
  Scalable EC2 workers that join an existing kubeadm cluster.
  The VPC, the subnets and the security groups exist already, and are left as they are. Each worker has a network
  interface in the private subnet, and joins by cloud-init: ctl never logs in to it. The image must be Ubuntu 24.04.
  Set the secrets `aws_access_key_id`, `aws_secret_access_key`, `agent_key_public` and `bootstrap_token`
  (`kubeadm token create --print-join-command` prints the token, the address and the hash). To add a worker:
  `ctl run-workflow scale -p scalable_entity_name=k8s_node_group -p delta=1`.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-aws-plugin
  - plugin:cloudify-utilities-plugin

inputs:
  region: { type: string, default: us-east-1 }
  availability_zone: { type: string, description: That of the private subnet. }
  vpc_id: { type: string }
  public_subnet_id: { type: string }
  private_subnet_id: { type: string }
  node_security_group: { type: string, description: The id or name of the group that admits the cluster's traffic. }
  node_ssh_group: { type: string, description: The id or name of the group that admits SSH. }
  ami: { type: string }
  instance_type: { type: string, default: t3.medium }
  kubernetes_version: { type: string, default: '1.34', description: The control plane's major and minor version. }
  control_plane: { type: string, description: The API server's HOST:PORT as the workers reach it. }
  bootstrap_hash: { type: string, description: 'The hash of the cluster''s authority, as sha256:HEX.' }

dsl_definitions:
  aws_config: &aws_config
    aws_access_key_id: { get_secret: aws_access_key_id }
    aws_secret_access_key: { get_secret: aws_secret_access_key }
    ec2_region_name: { get_input: region }
  packages: &packages { concat: ['https://pkgs.k8s.io/core:/stable:/v', { get_input: kubernetes_version }, /deb/] }

node_templates:
  vpc:
    type: cloudify.aws.nodes.VPC
    properties:
      <<: &external { aws_config: *aws_config, use_external_resource: true }
      resource_id: { get_input: vpc_id }
      cidr_block: N/A

  public_subnet:
    type: cloudify.aws.nodes.Subnet
    properties: { <<: *external, resource_id: { get_input: public_subnet_id }, cidr_block: N/A }
    relationships: &subnet_in_vpc
      - { type: cloudify.aws.relationships.subnet_contained_in_vpc, target: vpc }

  private_subnet:
    type: cloudify.aws.nodes.Subnet
    properties: { <<: *external, resource_id: { get_input: private_subnet_id }, cidr_block: N/A }
    relationships: *subnet_in_vpc

  kubernetes_security_group:
    type: cloudify.aws.nodes.SecurityGroup
    properties: { <<: *external, resource_id: { get_input: node_security_group }, description: Kubernetes }
    relationships: &group_in_vpc
      - { type: cloudify.aws.relationships.security_group_contained_in_vpc, target: vpc }

  ssh_group:
    type: cloudify.aws.nodes.SecurityGroup
    properties: { <<: *external, resource_id: { get_input: node_ssh_group }, description: SSH }
    relationships: *group_in_vpc

  cloud_config:
    type: cloudify.nodes.CloudInit.CloudConfig
    properties:
      resource_config:
        ssh_authorized_keys: [{ get_secret: agent_key_public }]
        write_files:
          - path: /etc/modules-load.d/kubernetes.conf
            content: "overlay\nbr_netfilter\n"
          - path: /etc/sysctl.d/kubernetes.conf
            content: "net.ipv4.ip_forward = 1\n"
          - path: /etc/containerd/config.toml
            defer: true
            content: |
              version = 2
              [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
              runtime_type = "io.containerd.runc.v2"
              options = { SystemdCgroup = true }
          - path: /etc/apt/kubernetes.list
            content: { concat: ['deb [signed-by=/etc/apt/keyrings/kubernetes.asc] ', *packages, " /\n"] }
        packages: [containerd, curl]
        runcmd:
          - [curl, -fsSL, -o, /etc/apt/keyrings/kubernetes.asc, { concat: [*packages, Release.key] }]
          - [mv, /etc/apt/kubernetes.list, /etc/apt/sources.list.d/]
          - [apt-get, update]
          - [apt-get, install, --yes, kubelet, kubeadm]
          - [systemctl, restart, systemd-modules-load, systemd-sysctl, containerd]
          - - kubeadm
            - join
            - { get_input: control_plane }
            - --token
            - { get_secret: bootstrap_token }
            - --discovery-token-ca-cert-hash
            - { get_input: bootstrap_hash }

  kubernetes_node_nic:
    type: cloudify.aws.nodes.Interface
    properties:
      aws_config: *aws_config
    relationships:
      - { type: cloudify.aws.relationships.connected_to_subnet, target: private_subnet }
      - { type: cloudify.aws.relationships.connected_to_security_group, target: ssh_group }
      - { type: cloudify.aws.relationships.connected_to_security_group, target: kubernetes_security_group }

  k8s_node_host:
    type: cloudify.aws.nodes.Instance
    properties:
      aws_config: *aws_config
      agent_config: { install_method: none }
      image_id: { get_input: ami }
      instance_type: { get_input: instance_type }
      name: { concat: [{ get_sys: [deployment, id] }, -worker] }
      parameters:
        placement: { get_input: availability_zone }
        user_data: { get_attribute: [cloud_config, cloud_config] }
    relationships:
      - { type: cloudify.aws.relationships.instance_connected_to_eni, target: kubernetes_node_nic }
      - { type: cloudify.relationships.depends_on, target: cloud_config }

groups:
  k8s_node_group:
    members: [k8s_node_host, kubernetes_node_nic]

policies:
  workers:
    type: cloudify.policies.scaling
    properties: { default_instances: 1 }
    targets: [k8s_node_group]

outputs:
  workers:
    description: Their private addresses.
    value: { get_attributes_list: [k8s_node_host, ip] }
