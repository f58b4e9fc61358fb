# The utilities plugin. Types that ctl cannot run are declared too, so that they are refused by name.
dsl_definitions:
  - &optional { required: false }
  - &text { type: string, required: false }
  - &blank { default: '' }
  - &unset { default: false }
  - &off { type: boolean, default: false }
  - &on { type: boolean, default: true }
  - &table { default: {} }
  - &list { default: [] }

plugins:
  cfy_util: &plugin { executor: central_deployment_agent, package_name: cloudify-utilities-plugin }
  cfy_files: *plugin
  cfy_ftp: *plugin
  cloudify_custom_workflow: *plugin
  cloudify_hooks_workflow: *plugin
  cloudinit: *plugin
  configuration: *plugin
  iso: *plugin
  keys: *plugin
  lifecycle_operations: *plugin
  resources: *plugin
  rest: *plugin
  scalelist: *plugin
  secrets: *plugin
  suspend: *plugin
  terminal: *plugin

aliases:
  $.keys.nodes.RSAKey: $.nodes.keys.RSAKey
  $.rest.*: $.nodes.rest.*
  $.terminal.raw: $.nodes.terminal.Raw
  configuration_loader: $.nodes.ConfigurationLoader
  load_from_config: $.relationships.load_from_config

data_types:
  $.datatypes.key:
    properties:
      private_key_path: *text
      public_key_path: *text
      key_name: *text
      algorithm: { type: string, default: RSA }
      bits: { type: integer, default: 2048 }
      comment: *text
      passphrase: *text
      openssh_format: { type: boolean, required: false }
      unvalidated: *optional
  $.datatypes.File:
    properties:
      resource_path: { type: string }
      file_path: { type: string }
      owner: { type: string }
      mode: { type: integer }
      template_variables: *optional
      use_sudo: *off
      allow_failure: *off
  $.datatypes.Deployment:
    properties:
      external_resource: *unset
      id: { type: deployment_id, required: false }
      inputs: *table
      outputs: *optional
      all_outputs: { type: boolean, default: true, required: false }
      logs: *optional
  $.datatypes.DeploymentProxy:
    properties: &proxy
      blueprint: { type: $.datatypes.Blueprint }
      deployment: { type: $.datatypes.Deployment }
      executions_start_args: *table
      reexecute: *unset
  $.datatypes.Node:
    properties: { id: { type: node_id } }
  $.datatypes.NodeInstance:
    properties:
      id: { type: node_instance, required: false }
      node: { type: $.datatypes.Node, required: false }
  $.datatypes.NodeInstanceProxy:
    properties: { <<: *proxy, node_instance: { type: $.datatypes.NodeInstance } }
  $.datatypes.ftp_auth:
    properties: { user: *blank, password: *blank, ip: *blank, port: { default: 21 }, ignore_host: *unset, tls: *unset }
  $.datatypes.terminal_auth:
    properties:
      user: *blank
      password: *blank
      ip: *blank
      key_content: *blank
      port: { default: 22 }
      store_logs: *unset
      promt_check: *list
      warnings: *list
      errors: *list
      criticals: *list
      exit_command: { default: exit }
      smart_device: *unset

node_types:
  $.nodes.keys.RSAKey:
    description: An SSH key pair, generated once and kept in secrets or files.
    derived_from: $.nodes.Root
    runtime_properties:
      public_key_export: { description: 'The public key.' }
      private_key_export: { description: 'The private key, with `store_private_key_material`.' }
      secret_key_name: { description: 'The secrets are this with `_private` and `_public`.' }
    properties:
      use_secret_store: *on
      use_secrets_if_exist: *off
      key_name: *text
      resource_config: { type: $.datatypes.key }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: keys.cloudify_ssh_key.operations.create
          inputs: { store_public_key_material: *on, store_private_key_material: *off }
        delete: keys.cloudify_ssh_key.operations.delete
  $.nodes.CloudInit.CloudConfig:
    description: User data for cloud-init.
    derived_from: $.nodes.Root
    runtime_properties:
      cloud_config: { description: 'The header and the configuration as YAML.' }
      json_config: { description: 'The configuration as JSON.' }
    properties: { header: { default: '#cloud-config' }, encode_base64: *unset, resource_config: *table }
    interfaces:
      $.interfaces.lifecycle:
        create: &cloud_config cloudinit.cloudify_cloudinit.tasks.update
        configure: *cloud_config
        start: *cloud_config
        stop: *cloud_config
        delete: cloudinit.cloudify_cloudinit.tasks.delete
  $.nodes.secrets.Writer:
    description: Secrets that last as long as the node.
    derived_from: $.nodes.Root
    runtime_properties:
      data: { description: 'The `key` and `value` of each entry.' }
    properties:
      entries: *table
      do_not_delete: *off
      variant: *text
      separator: *text
      logs_secrets: &may { type: boolean, default: false, required: false }
      update_if_exists: *may
    interfaces:
      $.interfaces.lifecycle:
        create: secrets.cloudify_secrets.tasks.create
        delete: secrets.cloudify_secrets.tasks.delete
      $.interfaces.operations: { update: secrets.cloudify_secrets.tasks.update }
  $.nodes.secrets.Reader:
    description: Secrets read into runtime properties.
    derived_from: $.nodes.Root
    runtime_properties:
      data: { description: 'The `key` and `value` of each secret, parsed if it is JSON.' }
    properties: { keys: *list, variant: *text, separator: *text }
    interfaces:
      $.interfaces.lifecycle: { create: secrets.cloudify_secrets.tasks.read }
      $.interfaces.operations: { update: secrets.cloudify_secrets.tasks.read }
  $.nodes.File:
    description: A file of the blueprint, copied to this machine.
    derived_from: $.nodes.Root
    properties:
      resource_config: { type: $.datatypes.File }
    interfaces:
      $.interfaces.lifecycle:
        create: cfy_files.cloudify_files.tasks.create
        delete: cfy_files.cloudify_files.tasks.delete
  $.nodes.rest.Requests:
    description: HTTP calls, from the `template_file` of each operation.
    derived_from: $.nodes.Root
    runtime_properties:
      result_properties: { description: 'What the calls kept of their answers.' }
      calls: { description: 'The calls as they were sent.' }
    properties: &connection
      hosts: *list
      host: *list
      port: { type: integer, default: -1 }
      ssl: *off
      verify: { default: true }
      cert: { default: null }
      timeout: { default: null }
      proxies: *table
      params: *table
    interfaces:
      $.interfaces.lifecycle:
        create: &requests
          implementation: rest.cloudify_rest.tasks.execute
          inputs:
            params: *table
            template_file: *blank
            save_path: *unset
            prerender: *unset
            remove_calls: *unset
            force_rerun: *unset
            retry_count: { default: 1 }
            retry_sleep: { default: 15 }
        configure: *requests
        start: *requests
        stop: *requests
        delete: *requests
  $.nodes.rest.BunchRequests:
    description: HTTP calls, from the `templates` of each operation.
    derived_from: $.nodes.Root
    properties: *connection
    interfaces:
      $.interfaces.lifecycle:
        create: &bunch
          implementation: rest.cloudify_rest.tasks.bunch_execute
          inputs: { auth: *table, templates: *table }
        configure: *bunch
        start: *bunch
        stop: *bunch
        delete: *bunch
  $.nodes.ConfigurationLoader:
    description: Parameters for the nodes that load from it.
    derived_from: $.nodes.ApplicationServer
    runtime_properties:
      params: { description: 'The parameters.' }
    properties: { parameters_json: *blank }
    interfaces:
      $.interfaces.lifecycle:
        configure:
          implementation: configuration.cloudify_configuration.tasks.load_configuration
          inputs:
            parameters: { default: { get_property: [SELF, parameters_json] } }
            merge_dicts: *unset
  $.nodes.DeploymentProxy:
    description: Another deployment, installed with the node unless it is external.
    derived_from: $.nodes.Root
    runtime_properties:
      deployment: { description: 'Its `id` and `outputs`.' }
    properties:
      resource_config: { type: $.datatypes.DeploymentProxy }
      client: *table
      plugins: *list
      secrets: *table
    interfaces:
      $.interfaces.lifecycle:
        create: cfy_util.cloudify_deployment_proxy.tasks.upload_blueprint
        configure: cfy_util.cloudify_deployment_proxy.tasks.create_deployment
        start:
          implementation: cfy_util.cloudify_deployment_proxy.tasks.execute_start
          inputs:
            workflow_id: { type: string, default: install }
            timeout: { type: integer, default: 1800 }
            interval: { type: integer, default: 10 }
        stop:
          implementation: cfy_util.cloudify_deployment_proxy.tasks.execute_start
          inputs: { workflow_id: { default: uninstall } }
        delete: cfy_util.cloudify_deployment_proxy.tasks.delete_deployment
  $.nodes.NodeInstanceProxy:
    description: A DeploymentProxy that shows instances in place of outputs.
    derived_from: $.nodes.DeploymentProxy
    runtime_properties:
      NodeInstanceProxy: { description: 'The runtime properties of each chosen instance.' }
    properties:
      resource_config: { type: $.datatypes.NodeInstanceProxy }

  $.nodes.terminal.Raw:
    description: Not supported.
    derived_from: $.nodes.Root
    properties:
      terminal_auth: { type: $.datatypes.terminal_auth }
    interfaces:
      $.interfaces.lifecycle:
        create: &terminal terminal.cloudify_terminal.tasks.run
        configure: *terminal
        start: *terminal
        stop: *terminal
        delete: *terminal
  $.nodes.ftp:
    description: Not supported.
    derived_from: $.nodes.Root
    properties: { resource_config: { type: $.datatypes.ftp_auth }, raw_files: *table, files: *table }
    interfaces:
      $.interfaces.lifecycle:
        create: cfy_ftp.cloudify_ftp.tasks.create
        delete: cfy_ftp.cloudify_ftp.tasks.delete
  $.nodes.resources.List:
    description: Not supported.
    derived_from: $.nodes.Root
    properties: { resource_config: *list }
    interfaces:
      $.interfaces.lifecycle:
        create: resources.cloudify_resources.tasks.create_list
        delete: resources.cloudify_resources.tasks.delete_list
  $.nodes.resources.ListItem:
    description: Not supported.
    derived_from: $.nodes.Root
    interfaces:
      $.interfaces.lifecycle:
        create: resources.cloudify_resources.tasks.create_list_item
        delete: resources.cloudify_resources.tasks.delete_list_item
  $.nodes.resources.ModifiedIso:
    description: Not supported.
    derived_from: $.nodes.Root
    properties: { iso_path: { type: string }, output_iso_path: *text, new_directories: *list, new_files: *list }
    interfaces:
      $.interfaces.lifecycle:
        create: iso.cloudify_iso.tasks.modify_iso
        delete: iso.cloudify_iso.tasks.delete_iso

relationships:
  $.relationships.load_from_config:
    description: Gives the source the loader's parameters that its `params_list` names.
    derived_from: $.relationships.depends_on
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure:
          implementation: configuration.cloudify_configuration.tasks.load_configuration_to_runtime_properties
          inputs: { source_config: { default: { get_attribute: [TARGET, params] } } }
  $.relationships.resources.reserve_list_item:
    description: Not supported.
    derived_from: $.relationships.connected_to
    target_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure: resources.cloudify_resources.tasks.reserve_list_item
        unlink: resources.cloudify_resources.tasks.return_list_item
