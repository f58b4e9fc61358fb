tosca_definitions_version: cloudify_dsl_1_5

description: |
  An EKS cluster with its network, a node group, and a service account whose token is stored as a secret.
  Set the secrets `aws_access_key_id` and `aws_secret_access_key`. It needs python3, and AWS charges for it by the hour.
  The token is the secret `kubernetes_token`, and a kubeconfig that lasts 15 minutes is `kubernetes_config`.
  `ctl run-workflow refresh_and_store_token` stores both anew.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-aws-plugin
  - plugin:cloudify-kubernetes-plugin
  - network.yaml

inputs:
  region: { type: string, default: us-east-1 }
  name: { type: string, default: ctl-example, description: Of the cluster and the service account. }
  workers: { type: integer, default: 2 }
  instance_type: { type: string, default: t3.medium }
  namespace: { type: string, default: default, description: Where the service account is and may edit. }

dsl_definitions:
  aws: &aws
    aws_access_key_id: { get_secret: aws_access_key_id }
    aws_secret_access_key: { get_secret: aws_secret_access_key }
    region_name: { get_input: region }
  subnets: &subnets
    - { get_attribute: [subnet_a, aws_resource_id] }
    - { get_attribute: [subnet_b, aws_resource_id] }
  configuration: &configuration
    file_content: { get_attribute: [eks_cluster, kubeconf] }
  in_cluster: &in_cluster
    client_config: { configuration: *configuration }
    options: { namespace: { get_input: namespace } }

node_templates:
  cluster_role:
    type: cloudify.nodes.aws.iam.Role
    properties:
      client_config: *aws
      resource_config:
        RoleName: { concat: [{ get_input: name }, -cluster] }
        AssumeRolePolicyDocument:
          Version: '2012-10-17'
          Statement: [{ Effect: Allow, Action: 'sts:AssumeRole', Principal: { Service: eks.amazonaws.com } }]
      policy_arns:
        - PolicyArn: arn:aws:iam::aws:policy/AmazonEKSClusterPolicy

  worker_role:
    type: cloudify.nodes.aws.iam.Role
    properties:
      client_config: *aws
      resource_config:
        RoleName: { concat: [{ get_input: name }, -workers] }
        AssumeRolePolicyDocument:
          Version: '2012-10-17'
          Statement: [{ Effect: Allow, Action: 'sts:AssumeRole', Principal: { Service: ec2.amazonaws.com } }]
      policy_arns:
        - PolicyArn: arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - PolicyArn: arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy
        - PolicyArn: arn:aws:iam::aws:policy/AmazonEC2ContainerRegistryReadOnly

  eks_cluster:
    type: cloudify.nodes.aws.eks.Cluster
    properties:
      client_config: *aws
      resource_config:
        kwargs:
          name: { get_input: name }
          roleArn: { get_attribute: [cluster_role, aws_resource_arn] }
          resourcesVpcConfig: { subnetIds: *subnets }
    relationships:
      - { type: cloudify.relationships.depends_on, target: cluster_role }
      - { type: cloudify.relationships.depends_on, target: default_route }

  eks_node_group:
    type: cloudify.nodes.aws.eks.NodeGroup
    properties:
      client_config: *aws
      resource_config:
        kwargs:
          clusterName: { get_input: name }
          nodegroupName: workers
          nodeRole: { get_attribute: [worker_role, aws_resource_arn] }
          subnets: *subnets
          instanceTypes: [{ get_input: instance_type }]
          scalingConfig: { minSize: 1, maxSize: { get_input: workers }, desiredSize: { get_input: workers } }
    relationships:
      - { type: cloudify.relationships.depends_on, target: worker_role }
      - { type: cloudify.relationships.depends_on, target: eks_cluster }

  new_service_account:
    type: cloudify.nodes.kubernetes.resources.ServiceAccount
    properties:
      <<: *in_cluster
      definition:
        metadata: { name: { get_input: name } }
    relationships:
      - { type: cloudify.relationships.depends_on, target: eks_cluster }

  role_binding:
    type: cloudify.nodes.kubernetes.resources.RoleBinding
    properties:
      <<: *in_cluster
      definition:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: { name: { get_input: name } }
        roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit }
        subjects: [{ kind: ServiceAccount, name: { get_input: name }, namespace: { get_input: namespace } }]
    relationships:
      - { type: cloudify.relationships.depends_on, target: new_service_account }

  secret:
    type: cloudify.nodes.kubernetes.resources.Secret
    properties:
      <<: *in_cluster
      definition:
        type: kubernetes.io/service-account-token
        metadata:
          name: { concat: [{ get_input: name }, -token] }
          annotations: { kubernetes.io/service-account.name: { get_input: name } }
    relationships:
      - { type: cloudify.relationships.depends_on, target: role_binding }

  store_token_and_kubeconfig:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: scripts/store-secrets.py
          inputs:
            kube_token: { get_attribute: [secret, kubernetes, data, token] }
            kube_config: { get_attribute: [eks_cluster, kubeconf] }
        delete: scripts/remove-secrets.py
    relationships:
      - { type: cloudify.relationships.depends_on, target: secret }

capabilities:
  endpoint:
    value: { get_attribute: [eks_cluster, resource, endpoint] }
  connection_details:
    description: For the `client_config.configuration` of other deployments. ctl renews its token when it uses it.
    value: *configuration
