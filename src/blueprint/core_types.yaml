# The core types. One set stands for every release of Cloudify's types.yaml, since later ones only add.
dsl_definitions:
  - &central { executor: central_deployment_agent, install: false }
  - &optional { required: false }
  - &text { type: string, required: false }
  - &number { type: integer, required: false }
  - &off { type: boolean, default: false }
  - &on { type: boolean, default: true }
  - &table { type: dict, default: {} }
  - &filters
    type_names: &names { type: list, default: [] }
    node_ids: *names
    node_instance_ids: *names
  - &installed { node_instances_active: [all, partial] }
  - &not_installed { node_instances_active: [none, partial] }

plugins:
  script: { executor: host_agent, install: false }
  agent: *central
  default_workflows: *central
  cfy_extensions: *central

data_types:
  $.datatypes.AgentConfig:
    properties:
      install_method: { type: string }
      user: *text
      key: *text
      password: *text
      network: *text
      service_name: *text
      executable_temp_path: *text
      log_level: *text
      port: *number
      min_workers: *number
      max_workers: *number
      log_max_bytes: *number
      log_max_history: *number
      disable_requiretty: { type: boolean, required: false }
      process_management: *optional
      heartbeat: *optional
      env: *optional
      extra: *optional
  $.datatypes.Blueprint:
    properties:
      external_resource: *off
      id: *text
      main_file_name: { type: string, default: blueprint.yaml }
      blueprint_archive: { type: string, default: '' }
      labels: { type: list, required: false }
  $.datatypes.ComponentDeployment:
    properties:
      external_resource: *off
      id: *text
      inputs: *table
      logs: *optional
      auto_inc_suffix: *optional
      labels: { type: list, required: false }
  $.datatypes.Component:
    properties:
      blueprint: { type: $.datatypes.Blueprint }
      deployment: { type: $.datatypes.ComponentDeployment }
      executions_start_args: *table
  $.datatypes.SharedResourceDeployment:
    properties:
      id: { type: string }
  $.datatypes.SharedResource:
    properties:
      deployment: { type: $.datatypes.SharedResourceDeployment }
  $.datatypes.RemoteCloudifyManagerClient:
    properties:
      host: *optional
      port: *optional
      protocol: *optional
      api_version: *optional
      headers: *optional
      query_params: *optional
      cert: *optional
      trust_all: *optional
      username: *optional
      password: *optional
      token: *optional
      tenant: *optional

node_types:
  $.nodes.Root:
    description: What every node type derives from. Map its lifecycle operations to scripts.
    properties:
      use_external_resource: *off
      resource_id: *text
  $.nodes.Compute:
    description: A machine. Scripts of the nodes that it contains run on it over SSH, by `agent_config`.
    derived_from: $.nodes.Root
    properties:
      ip: { default: '' }
      os_family: { default: linux }
      agent_config: { type: $.datatypes.AgentConfig, default: { install_method: remote, port: 22, network: default } }
      install_agent: { default: '' }
      cloudify_agent: { default: {} }
  $.nodes.Container: { derived_from: $.nodes.Compute }
  $.nodes.Tier: &plain { derived_from: $.nodes.Root }
  $.nodes.Volume: *plain
  $.nodes.ObjectStorage: *plain
  $.nodes.Network: *plain
  $.nodes.Subnet: *plain
  $.nodes.Port: *plain
  $.nodes.Router: *plain
  $.nodes.LoadBalancer: *plain
  $.nodes.VirtualIP: *plain
  $.nodes.SecurityGroup: *plain
  $.nodes.SoftwareComponent: *plain
  $.nodes.Database: *plain
  $.nodes.ApplicationModule: *plain
  $.nodes.DBMS: &software { derived_from: $.nodes.SoftwareComponent }
  $.nodes.ApplicationServer: *software
  $.nodes.MessageBusServer: *software
  $.nodes.WebServer:
    <<: *software
    properties:
      port: { default: 80 }
  $.nodes.CloudifyManager:
    <<: *software
    properties:
      cloudify:
        default:
          resources_prefix: ''
          cloudify_agent: { min_workers: 2, max_workers: 5, remote_execution_port: 22, user: ubuntu }
          workflows: { task_retries: -1, task_retry_interval: 30 }
          policy_engine: { start_timeout: 30 }
      cloudify_packages: {}
  $.nodes.FileSystem:
    description: A file system on a volume. Its own scripts live on a Manager, so map yours.
    <<: *plain
    properties:
      partition_type: { type: integer, default: 83 }
      fs_type: { type: string }
      fs_mount_path: { type: string }
    interfaces:
      $.interfaces.lifecycle:
        configure:
          implementation: script.script_runner.tasks.run
          inputs: { script_path: { default: 'file:///opt/manager/resources/cloudify/fs/mkfs.sh' } }
  $.nodes.Component:
    description: A child deployment, installed, updated and removed with this one.
    <<: *plain
    properties:
      resource_config: { type: $.datatypes.Component }
      client: &client { type: $.datatypes.RemoteCloudifyManagerClient }
      plugins: *table
      secrets: *table
    interfaces:
      $.interfaces.lifecycle:
        create: cfy_extensions.cloudify_types.component.upload_blueprint
        configure: cfy_extensions.cloudify_types.component.create
        start:
          implementation: cfy_extensions.cloudify_types.component.execute_start
          inputs:
            workflow_id: { type: string, default: install }
            timeout: { type: integer, default: 1800 }
            interval: { type: integer, default: 1 }
        stop:
          implementation: cfy_extensions.cloudify_types.component.execute_start
          inputs:
            workflow_id: { default: uninstall }
        delete: cfy_extensions.cloudify_types.component.delete
        refresh: cfy_extensions.cloudify_types.component.refresh
        check_drift: cfy_extensions.cloudify_types.component.check_drift
        heal: cfy_extensions.cloudify_types.component.heal
        update: cfy_extensions.cloudify_types.component.update
      $.interfaces.validation:
        check_status: cfy_extensions.cloudify_types.component.check_status
  $.nodes.ServiceComponent: { derived_from: $.nodes.Component }
  $.nodes.SharedResource:
    description: An existing deployment that this one uses.
    <<: *plain
    properties:
      resource_config: { type: $.datatypes.SharedResource }
      client: *client
    interfaces:
      $.interfaces.lifecycle:
        create: cfy_extensions.cloudify_types.shared_resource.connect_deployment
        delete: cfy_extensions.cloudify_types.shared_resource.disconnect_deployment
        refresh: cfy_extensions.cloudify_types.shared_resource.refresh
        check_drift: cfy_extensions.cloudify_types.shared_resource.check_drift
      $.interfaces.validation:
        check_status: cfy_extensions.cloudify_types.shared_resource.check_status
  $.nodes.Blueprint:
    description: Names a blueprint, for Components to refer to by id.
    <<: *plain
    properties:
      resource_config: { type: $.datatypes.Blueprint }
      client: *client
      plugins: *table
      secrets: *table
    interfaces:
      $.interfaces.lifecycle:
        create: cfy_extensions.cloudify_types.blueprint.upload
        delete: cfy_extensions.cloudify_types.blueprint.delete
  $.nodes.PasswordSecret:
    description: Generates a password, and stores it as a secret.
    <<: *plain
    properties:
      length: { type: integer, default: 8 }
      uppercase: &at_least { type: integer, default: 0 }
      lowercase: *at_least
      digits: *at_least
      symbols: *at_least
      secret_name: *text
      use_secret_if_exists: *off
    interfaces:
      $.interfaces.lifecycle:
        create: cfy_extensions.cloudify_types.password_secret.create
        delete: cfy_extensions.cloudify_types.password_secret.delete
      $.interfaces.validation:
        create: cfy_extensions.cloudify_types.password_secret.creation_validation

relationships:
  $.relationships.depends_on:
    description: The source is installed after the target, and uninstalled before it.
    properties:
      connection_type: { default: all_to_all }
  $.relationships.connected_to: &dependency { derived_from: $.relationships.depends_on }
  $.relationships.contained_in:
    <<: *dependency
    description: The source lives inside the target, and is scaled and replaced with it.
  $.relationships.depends_on_lifecycle_operation:
    description: The source starts as soon as one of the target's operations has ended.
    <<: *dependency
    properties:
      operation: { type: string }
  $.relationships.depends_on_shared_resource:
    description: Runs a workflow on the shared deployment when linking and unlinking.
    <<: *dependency
    target_interfaces: &shared
      $.interfaces.relationship_lifecycle:
        establish: &shared_workflow
          implementation: cfy_extensions.cloudify_types.shared_resource.execute_workflow
          inputs:
            workflow_id: { type: string }
            parameters: *table
            timeout: { type: integer, default: 10 }
        unlink: *shared_workflow
  $.relationships.connected_to_shared_resource:
    description: Runs a workflow on the shared deployment when linking and unlinking.
    derived_from: $.relationships.connected_to
    target_interfaces: *shared
  $.relationships.file_system_depends_on_volume:
    <<: *dependency
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure:
          implementation: script.script_runner.tasks.run
          inputs:
            script_path: { default: 'file:///opt/manager/resources/cloudify/fs/fdisk.sh' }
            device_name: { default: { get_attribute: [TARGET, device_name] } }
  $.relationships.file_system_contained_in_compute:
    derived_from: $.relationships.contained_in
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish:
          implementation: script.script_runner.tasks.run
          inputs: { script_path: { default: 'file:///opt/manager/resources/cloudify/fs/mount.sh' } }
        unlink:
          implementation: script.script_runner.tasks.run
          inputs: { script_path: { default: 'file:///opt/manager/resources/cloudify/fs/unmount.sh' } }

workflows:
  install:
    mapping: default_workflows.$.plugins.workflows.install
    parameters: *filters
    availability_rules: *not_installed
  uninstall:
    mapping: default_workflows.$.plugins.workflows.uninstall
    parameters: { ignore_failure: *off, recursive: *off, <<: *filters }
    availability_rules: *installed
  reinstall:
    mapping: default_workflows.$.plugins.workflows.reinstall
    parameters: { ignore_failure: *off, <<: *filters }
    availability_rules: *installed
  start:
    mapping: default_workflows.$.plugins.workflows.start
    parameters: &one_operation { operation_parms: { default: {} }, run_by_dependency_order: *on, <<: *filters }
  stop:
    mapping: default_workflows.$.plugins.workflows.stop
    parameters: *one_operation
    availability_rules: *installed
  pull:
    mapping: default_workflows.$.plugins.workflows.pull
    parameters: *one_operation
    availability_rules: *installed
  restart:
    mapping: default_workflows.$.plugins.workflows.restart
    parameters: { stop_parms: { default: {} }, start_parms: { default: {} }, run_by_dependency_order: *on, <<: *filters }
    availability_rules: *installed
  execute_operation:
    mapping: default_workflows.$.plugins.workflows.execute_operation
    parameters:
      operation: { type: operation_name }
      operation_kwargs: { default: {} }
      allow_kwargs_override: *off
      run_by_dependency_order: *off
      <<: *filters
  check_status:
    mapping: default_workflows.$.plugins.workflows.check_status
    parameters: { run_by_dependency_order: *off, <<: *filters }
    availability_rules: *installed
  check_drift:
    mapping: default_workflows.$.plugins.workflows.check_drift
    parameters: { run_by_dependency_order: *on, <<: *filters }
    availability_rules: *installed
  heal:
    mapping: default_workflows.$.plugins.workflows.auto_heal_reinstall_node_subgraph
    parameters:
      node_instance_id: { type: node_instance, required: false }
      diagnose_value: { default: Not provided }
      ignore_failure: *on
      check_status: *on
      allow_reinstall: *on
      force_reinstall: *off
    availability_rules: *installed
  scale:
    mapping: default_workflows.$.plugins.workflows.scale_entity
    parameters:
      scalable_entity_name: {}
      delta: { type: integer, default: 1 }
      scale_compute: *off
      include_instances: { default: null }
      exclude_instances: { default: null }
      ignore_failure: *off
      rollback_if_failed: *on
      abort_started: *off
    availability_rules: *installed
  rollback:
    mapping: default_workflows.$.plugins.workflows.rollback
    parameters: { full_rollback: *off, <<: *filters }
    availability_rules: *installed

policy_types:
  $.policies.types.host_failure:
    source: none
    properties:
      <<: &policy
        policy_operates_on_group: { default: false }
        is_node_started_before_workflow: { default: true }
        interval_between_workflows: { default: 300 }
      service: { default: [service] }
  $.policies.types.threshold:
    source: none
    properties: &threshold
      <<: *policy
      service: { default: service }
      threshold: {}
      upper_bound: { default: true }
      stability_time: { default: 0 }
  $.policies.types.ewma_stabilized:
    source: none
    properties: { <<: *threshold, ewma_timeless_r: { default: 0.5 } }

policy_triggers:
  $.policies.triggers.execute_workflow:
    source: none
    parameters:
      workflow: {}
      workflow_parameters: { default: {} }
      force: { default: false }
      allow_custom_parameters: { default: false }
      socket_timeout: { default: 1000 }
      conn_timeout: { default: 1000 }
