# The Kubernetes plugin's types. Each node type also goes by an older name, from which its subtypes derive.
dsl_definitions:
  - &optional { required: false }
  - &text { type: string, required: false }
  - &needed { type: string }
  - &mapping { default: {} }
  - &list { default: [] }
  - &namespace { type: string, default: default, description: For an object whose metadata names none. }
  - &awaited { validate_resource_status: { default: true } }
  - &any_definition { definition: { default: {} } }
  - &fixed_names { allow_node_redefinition: { type: boolean, default: false } }
  - &object { derived_from: $.kubernetes.types.AbstractResource }
  - &inline { derived_from: $.kubernetes.resources.BlueprintDefinedResource }
  - &client
    client_config:
      type: $.kubernetes.types.ClientConfig
      required: false
      description: How to reach the cluster. With none, the user's own kubeconfig is used.
    options: { type: $.kubernetes.types.Options }
  - &credentials
    configuration: { type: $.kubernetes.types.ConfigurationVariant }
    authentication: { type: $.kubernetes.types.AuthenticationVariant, required: false }

plugins:
  kubernetes: { executor: central_deployment_agent, package_name: cloudify-kubernetes-plugin, package_version: 2.13.32 }

aliases:
  $.kubernetes.resources.*: $.nodes.kubernetes.resources.*
  $.kubernetes.nodes.Master: $.nodes.kubernetes.Master
  $.kubernetes.relationships.managed_by_master: $.relationships.kubernetes.managed_by_master

data_types:
  $.kubernetes.types.ClientConfig: { properties: *credentials }
  $.kubernetes.types.ConfigurationVariant:
    properties:
      blueprint_file_name: { <<: *text, description: A kubeconfig among the blueprint's files. }
      manager_file_path: { <<: *text, description: A kubeconfig on this machine. }
      file_content: { <<: *optional, description: 'A kubeconfig, as a mapping or as text.' }
      api_options: { type: $.kubernetes.types.ApiOptions, required: false }
  $.kubernetes.types.ApiOptions:
    properties:
      host: *text
      api_key: { <<: *text, description: A bearer token. }
      ssl_ca_cert: &pem { <<: *text, description: 'PEM text, or a path.' }
      cert_file: *pem
      key_file: *pem
      verify_ssl: *text
      debug: { type: boolean, required: false }
  $.kubernetes.types.AuthenticationVariant:
    properties:
      gcp_service_account: *text
      azure_service_account: { type: dict, required: false }
  $.kubernetes.types.Options:
    properties:
      namespace: *namespace
      grace_period_seconds: { type: integer, required: false }
      propagation_policy: *text
  $.kubernetes.types.CustomObjectsOptions:
    properties: { namespace: *namespace, group: *needed, plural: *needed, version: *needed }
  $.kubernetes.types.FileResource:
    properties:
      resource_path: { <<: *text, description: A Jinja template of one or more YAML documents. }
      target_path: { <<: *text, description: Ignored. }
      template_variables: *optional
  $.kubernetes.types.ApiMappingEntry:
    properties: { api: *needed, method: *needed, payload: *text }
  $.kubernetes.types.ApiMapping:
    properties:
      create: &entry { type: $.kubernetes.types.ApiMappingEntry }
      read: *entry
      update: *entry
      delete: *entry
  $.kubernetes.types.AbstractResource:
    properties: { apiVersion: { type: string, default: v1 }, kind: *text, metadata: *mapping }
  $.kubernetes.types.ResourceDefinition: { <<: *object, properties: { spec: *mapping } }
  $.kubernetes.types.ConfigClassResourceDefinition:
    derived_from: $.kubernetes.types.ResourceDefinition
    properties: { data: *mapping }
  $.kubernetes.types.RoleBindingDefinition: { <<: *object, properties: { roleRef: *mapping, subjects: *list } }
  $.kubernetes.types.RoleDefinition: { <<: *object, properties: { rules: *list } }
  $.kubernetes.types.ClusterRoleDefinition: { derived_from: $.kubernetes.types.RoleDefinition }
  $.kubernetes.types.SecretDefinition:
    <<: *object
    properties: { type: *text, data: *mapping, stringData: *mapping }
  $.kubernetes.types.ServiceAccountDefinition:
    <<: *object
    properties:
      automountServiceAccountToken: { type: boolean, default: false, description: Sent only if it is written. }
      imagePullSecrets: *list
      secrets: *list
  $.kubernetes.types.StorageClassResourceDefinition:
    <<: *object
    properties: { parameters: *optional, provisioner: *optional }

node_types:
  $.nodes.kubernetes.Master:
    description: Holds the client configuration of every node that has a relationship to it.
    derived_from: $.nodes.Root
    properties: *credentials
  $.nodes.kubernetes.resources.ResourceBase:
    description: What the types of Kubernetes objects share.
    derived_from: $.nodes.Root
    properties:
      <<: *client
      use_external_resource: { type: boolean, default: false, description: 'Wait for the object, and never delete it.' }
      create_if_missing: { type: boolean, default: false, description: Create an external object that is absent. }
      use_if_exists: { type: boolean, default: true, description: 'Adopt an object that exists, rather than fail.' }
      allow_node_redefinition: { type: boolean, default: true, description: Whether an edit may rename an object. }
    runtime_properties:
      kubernetes: { description: 'The object as last read; for files, a mapping of `PATH#N` to each object.' }
  $.nodes.kubernetes.resources.ResourceWithValidateStatus:
    description: What the types of objects that can be waited for share.
    derived_from: $.kubernetes.resources.ResourceBase
    properties:
      validate_resource_status: { type: boolean, default: false, description: Wait until the object is ready. }
  $.nodes.kubernetes.resources.BlueprintDefinedResource:
    description: One object of any kind, written in the blueprint.
    derived_from: $.kubernetes.resources.ResourceWithValidateStatus
    properties:
      definition: { type: $.kubernetes.types.ResourceDefinition }
    interfaces:
      $.interfaces.lifecycle:
        create: kubernetes.cloudify_kubernetes.tasks.resource_create
        poststart: kubernetes.cloudify_kubernetes.tasks.resource_read
        update: kubernetes.cloudify_kubernetes.tasks.resource_update
        delete: kubernetes.cloudify_kubernetes.tasks.resource_delete
        pull: kubernetes.cloudify_kubernetes.tasks.resource_read
        check_drift: kubernetes.cloudify_kubernetes.tasks.resource_read_check_drift
      $.interfaces.validation:
        check_status: kubernetes.cloudify_kubernetes.tasks.resource_read_check_status
        check_drift: kubernetes.cloudify_kubernetes.tasks.resource_read_check_drift
  $.nodes.kubernetes.resources.CustomBlueprintDefinedResource:
    description: One object, whose kind may be given by the Python client's methods for it.
    <<: *inline
    properties:
      api_mapping: { type: $.kubernetes.types.ApiMapping }
    interfaces:
      $.interfaces.lifecycle:
        create: kubernetes.cloudify_kubernetes.tasks.custom_resource_create
        delete: kubernetes.cloudify_kubernetes.tasks.custom_resource_delete
        check_drift: kubernetes.cloudify_kubernetes.tasks.custom_check_drift
      $.interfaces.validation:
        check_status: kubernetes.cloudify_kubernetes.tasks.custom_check_status
        check_drift: kubernetes.cloudify_kubernetes.tasks.custom_check_drift
  $.nodes.kubernetes.resources.FileDefinedResource:
    description: The objects of a manifest file.
    derived_from: $.kubernetes.resources.ResourceWithValidateStatus
    properties:
      <<: [*awaited, *fixed_names]
      file: { type: $.kubernetes.types.FileResource }
    interfaces:
      $.interfaces.lifecycle:
        create: kubernetes.cloudify_kubernetes.tasks.file_resource_create
        poststart: kubernetes.cloudify_kubernetes.tasks.file_resource_read
        update: kubernetes.cloudify_kubernetes.tasks.file_resource_update
        delete: kubernetes.cloudify_kubernetes.tasks.file_resource_delete
        pull: kubernetes.cloudify_kubernetes.tasks.file_resource_read
        check_drift: kubernetes.cloudify_kubernetes.tasks.file_resource_check_drift
      $.interfaces.validation:
        check_status: kubernetes.cloudify_kubernetes.tasks.file_resource_check_status
        check_drift: kubernetes.cloudify_kubernetes.tasks.file_resource_check_drift
  $.nodes.kubernetes.resources.MultipleFileDefinedResources:
    description: The objects of several manifest files.
    derived_from: $.kubernetes.resources.ResourceWithValidateStatus
    properties:
      <<: *fixed_names
      files: { description: 'A list of `{resource_path, template_variables}`.' }
    interfaces:
      $.interfaces.lifecycle:
        create: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_create
        poststart: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_read
        update: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_update
        delete: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_delete
        pull: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_read
        check_drift: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_check_drift
      $.interfaces.validation:
        check_status: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_check_status
        check_drift: kubernetes.cloudify_kubernetes.tasks.multiple_file_resource_check_drift
  $.nodes.kubernetes.resources.SharedCluster:
    description: Another deployment's cluster, with an administrator's token of this deployment's own.
    derived_from: $.nodes.SharedResource
    properties: *client
    runtime_properties:
      k8s-ip: { description: The API server's URL. }
      k8s-service-account-token: { description: The token. }
      k8s-cacert: { description: 'The cluster''s certificate authority, as PEM.' }
    interfaces:
      $.interfaces.lifecycle:
        configure: kubernetes.cloudify_kubernetes.tasks.refresh_config
        start: kubernetes.cloudify_kubernetes.tasks.create_token
        poststart: kubernetes.cloudify_kubernetes.tasks.read_token
        prestop: kubernetes.cloudify_kubernetes.tasks.refresh_config
        stop: kubernetes.cloudify_kubernetes.tasks.delete_token
        pull: kubernetes.cloudify_kubernetes.tasks.read_token
      $.interfaces.validation:
        check_status: kubernetes.cloudify_kubernetes.tasks.get_token_status

  $.nodes.kubernetes.resources.Namespace: { <<: *inline, description: A Namespace. }
  $.nodes.kubernetes.resources.Node: { <<: *inline, description: A Node. }
  $.nodes.kubernetes.resources.DaemonSet: { <<: *inline, description: A DaemonSet. }
  $.nodes.kubernetes.resources.CustomResourceDefinition: { <<: *inline, description: A CRD. }
  $.nodes.kubernetes.resources.Deployment: { <<: *inline, description: A Deployment., properties: *awaited }
  $.nodes.kubernetes.resources.Pod: { <<: *inline, description: A Pod., properties: *awaited }
  $.nodes.kubernetes.resources.ReplicaSet: { <<: *inline, description: A ReplicaSet., properties: *awaited }
  $.nodes.kubernetes.resources.ReplicationController:
    <<: *inline
    description: A ReplicationController.
    properties: *awaited
  $.nodes.kubernetes.resources.Service: { <<: *inline, description: A Service., properties: *awaited }
  $.nodes.kubernetes.resources.PersistentVolume: { <<: *inline, description: A PersistentVolume., properties: *awaited }
  $.nodes.kubernetes.resources.PersistentVolumeClaim:
    <<: *inline
    description: A PersistentVolumeClaim.
    properties: { <<: [*awaited, *any_definition] }
  $.nodes.kubernetes.resources.StatefulSet: { <<: *inline, description: A StatefulSet., properties: *any_definition }
  $.nodes.kubernetes.resources.Ingress: { <<: *inline, description: An Ingress., properties: *any_definition }
  $.nodes.kubernetes.resources.NetworkPolicy:
    <<: *inline
    description: A NetworkPolicy.
    properties: *any_definition
  $.nodes.kubernetes.resources.PodSecurityPolicy:
    <<: *inline
    description: A PodSecurityPolicy, on a cluster before 1.25.
    properties: *any_definition
  $.nodes.kubernetes.resources.ConfigMap:
    <<: *inline
    description: A ConfigMap.
    properties: { definition: { type: $.kubernetes.types.ConfigClassResourceDefinition } }
  $.nodes.kubernetes.resources.Secret:
    <<: *inline
    description: A Secret.
    properties: { definition: { type: $.kubernetes.types.SecretDefinition } }
  $.nodes.kubernetes.resources.ServiceAccount:
    <<: *inline
    description: A ServiceAccount.
    properties: { definition: { type: $.kubernetes.types.ServiceAccountDefinition } }
  $.nodes.kubernetes.resources.StorageClass:
    <<: *inline
    description: A StorageClass.
    properties: { definition: { type: $.kubernetes.types.StorageClassResourceDefinition } }
  $.nodes.kubernetes.resources.Role:
    <<: *inline
    description: A Role.
    properties: { definition: { type: $.kubernetes.types.RoleDefinition } }
  $.nodes.kubernetes.resources.ClusterRole:
    derived_from: $.kubernetes.resources.Role
    description: A ClusterRole.
    properties: { definition: { type: $.kubernetes.types.ClusterRoleDefinition } }
  $.nodes.kubernetes.resources.RoleBinding:
    <<: *inline
    description: A RoleBinding.
    properties: { definition: { type: $.kubernetes.types.RoleBindingDefinition } }
  $.nodes.kubernetes.resources.ClusterRoleBinding:
    <<: *inline
    description: A ClusterRoleBinding.
    properties: { definition: { type: $.kubernetes.types.RoleBindingDefinition } }
  $.nodes.kubernetes.resources.CustomObject:
    <<: *inline
    description: An object of a kind that a CRD defines.
    properties: { options: { type: $.kubernetes.types.CustomObjectsOptions } }

relationships:
  $.relationships.kubernetes.managed_by_master:
    description: The source uses the Master's client configuration.
    derived_from: $.relationships.connected_to
  $.relationships.kubernetes.connected_to_shared_cluster:
    description: The source uses the SharedCluster's token.
    derived_from: $.relationships.connected_to

workflows:
  update_resource_definition:
    mapping: kubernetes.cloudify_kubernetes.workflows.update_resource_definition
    parameters:
      node_instance_id: { type: node_instance, description: 'An instance, or a node.' }
      resource_definition_changes: { description: 'What to merge into its definition, as a mapping or as YAML text.' }
  refresh_and_store_token:
    mapping: kubernetes.cloudify_kubernetes.workflows.refresh_and_store_token
    availability_rules:
      node_instances_active: [all, partial]
      node_types_required: [$.kubernetes.resources.SharedCluster]
    parameters:
      kubernetes_cluster_node_instance_id: { type: string, default: eks_cluster }
      deployment_capability_name: { type: string, default: connection_details }
      service_account_node_instance_id: { type: string, default: new_service_account }
      secret_token_node_instance_id: { type: string, default: secret }
      store_token_and_kubeconfig_id: { type: string, default: store_token_and_kubeconfig }

blueprint_labels: &labels
  obj-type: { values: [kubernetes] }
labels: *labels
