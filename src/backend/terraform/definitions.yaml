# The interface of the Terraform plugin.
dsl_definitions:
  - &text { type: string, required: false }
  - &blank { type: string, default: '' }
  - &anything { required: false }
  - &mapping { type: dict, default: {} }
  - &off { type: boolean, default: false }
  - &list { type: list, required: false }
  - &refused { type: boolean, default: false, description: "ctl does not run this tool, and refuses `true`" }
  - &ignored { type: integer, default: 1000000, description: Has no effect }
  - &own_source_path { default: { get_property: [SELF, resource_config, source_path] } }
  - &reload_inputs
    source: { type: string, default: { get_attribute: [SELF, last_source_location] } }
    source_path: { type: string, <<: *own_source_path }
    variables: { type: dict, default: { get_property: [SELF, resource_config, variables] } }
    environment_variables: { type: dict, default: { get_property: [SELF, resource_config, environment_variables] } }
    destroy_previous: *off
  - &on_modules
    node_instances_active: [all, partial]
    node_types_required: [$.nodes.terraform.Module]
  - &selection
    node_instance_ids: { type: list, item_type: node_instance, default: [], description: "These instances, and not all" }
    node_ids: { type: list, item_type: node_id, default: [], description: "These nodes, and not all" }
  - &changes
    <<: *selection
    source: { default: '', description: "Another location, or a mapping like the node's `source`" }
    source_path: *blank
    variables: { <<: *mapping, description: Laid over the node's }
    environment_variables: { <<: *mapping, description: Laid over the node's }

plugins:
  tf: { executor: central_deployment_agent, package_name: cloudify-terraform-plugin, package_version: 0.20.12 }

aliases:
  $.terraform.relationships.run_on_host: $.relationships.terraform.run_on_host

data_types:
  $.types.terraform.DirectoryConfig:
    properties:
      executable_path: { <<: *text, description: "The program to run, if that file exists. It is never removed" }
      storage_path: *text
      plugins_dir: *text
  $.types.terraform.InstallConfig:
    properties:
      use_existing_resource: { <<: *off, description: Never download the program }
      installation_source:
        type: string
        default: https://releases.hashicorp.com/terraform/1.5.7/terraform_1.5.7_linux_amd64.zip
        description: "A zip with the program. For a stock release, `terraform` or `tofu` on PATH comes first"
      plugins: { default: {}, description: Refused unless empty }
  $.types.terraform.Backend:
    properties:
      name: *text
      options: { <<: *anything, description: "With none, the module's own backend keeps the state, or else ctl" }
      credentials: { <<: *anything, description: Environment variables for the backend }
  $.types.terraform.Provider:
    properties:
      filename: { <<: *text, default: provider.tf, description: The module's file that these stand in for }
      providers: { <<: *list, description: "Each is {name, options}" }
  $.types.terraform.RequiredProviders:
    properties:
      filename: { <<: *text, default: versions.tf.json, description: The module's file that these stand in for }
      required_providers: { type: dict, required: false }
  $.types.terraform.SourceSpecification:
    properties:
      location: { type: string, required: true, description: "A folder, an archive, an archive's URL or a git repository" }
      username: *text
      password: *text
  $.types.terraform.RootModule:
    properties:
      source: { type: $.types.terraform.SourceSpecification, required: true }
      source_path: { <<: *blank, description: The module's folder within the source }
      backend: { type: $.types.terraform.Backend, default: {} }
      provider: { type: $.types.terraform.Provider, default: {} }
      required_providers: { type: $.types.terraform.RequiredProviders, default: {} }
      variables: { required: false, default: {} }
      environment_variables: { required: false, default: {} }
      flags_override: { type: list, default: [], description: "Options for Terraform, each NAME or {NAME: VALUE}" }
      log_stdout: { type: boolean, default: true, description: Log what provisioners print }
      tfvars: { <<: *text, description: "A file of variables, from the module's folder" }
      store_output_secrets: { type: dict, required: false, description: "{OUTPUT: SECRET}" }
      obfuscate_sensitive: { <<: *off, description: Keep sensitive outputs out of the runtime properties }
  $.types.terraform.tfsec:
    properties:
      installation_source:
        <<: *text
        default: https://github.com/aquasecurity/tfsec/releases/download/v1.1.3/tfsec-linux-amd64
      executable_path: *text
      config: *anything
      flags_override: { <<: *list, default: [soft_fail] }
      enable: *refused
  $.types.terraform.opa:
    properties:
      installation_source:
        <<: *text
        default: https://github.com/open-policy-agent/opa/releases/download/v0.47.4/opa_linux_amd64_static
      executable_path: *text
      config: *anything
      policy_bundles: *anything
      flags_override: *list
      enable: *refused
  $.types.terraform.tflint:
    properties:
      installation_source:
        <<: *text
        default: https://github.com/terraform-linters/tflint/releases/download/v0.34.1/tflint_linux_amd64.zip
      executable_path: *text
      config: *anything
      flags_override: { <<: *list, default: [{ loglevel: debug }] }
      env: { type: dict, required: false }
      enable: *refused
  $.types.terraform.terratag:
    properties:
      installation_source:
        <<: *text
        default: https://github.com/env0/terratag/releases/download/v0.1.35/terratag_0.1.35_linux_amd64.tar.gz
      executable_path: *text
      tags: { <<: *mapping, required: false }
      flags_override: *list
      enable: *refused
  $.types.terraform.infracost:
    properties:
      installation_source:
        <<: *text
        default: https://github.com/infracost/infracost/releases/download/v0.10.30/infracost-linux-amd64.tar.gz
      executable_path: *text
      api_key: *blank
      enable: *refused

node_types:
  $.nodes.terraform:
    description: Says which Terraform or OpenTofu runs the modules that are related to it
    derived_from: $.nodes.SoftwareComponent
    properties:
      terraform_config: { type: $.types.terraform.DirectoryConfig, required: false }
      resource_config: { type: $.types.terraform.InstallConfig, required: true }
    interfaces:
      $.interfaces.lifecycle:
        create: tf.cloudify_tf.tasks.install
        delete: tf.cloudify_tf.tasks.uninstall
  $.nodes.terraform.Module:
    description: A root module, which is applied in place and whose state ctl keeps sealed
    derived_from: $.nodes.ApplicationModule
    properties:
      resource_config: { type: $.types.terraform.RootModule, required: true }
      max_runtime_property_size: *ignored
      max_stored_filesize: *ignored
      store_plugins_dir: { <<: *off, description: Has no effect }
      provider_upgrade: { <<: *off, description: Take the newest providers at each run }
      general_executor_process: { type: dict, default: { max_sleep_time: 300 }, description: Has no effect }
      tflint_config: { type: $.types.terraform.tflint }
      tfsec_config: { type: $.types.terraform.tfsec }
      terratag_config: { type: $.types.terraform.terratag }
      infracost_config: { type: $.types.terraform.infracost }
      opa_config: { type: $.types.terraform.opa }
    interfaces:
      $.interfaces.validation:
        check_status: tf.cloudify_tf.tasks.check_status
      $.interfaces.lifecycle:
        create: tf.cloudify_tf.tasks.setup_linters
        configure: tf.cloudify_tf.tasks.apply
        start: tf.cloudify_tf.tasks.state_pull
        delete: tf.cloudify_tf.tasks.destroy
        pull: tf.cloudify_tf.tasks.state_pull
        heal: tf.cloudify_tf.tasks.reload_template
        update: { implementation: tf.cloudify_tf.tasks.reload_template, inputs: *reload_inputs }
        check_drift: tf.cloudify_tf.tasks.check_drift
      terraform:
        pull: tf.cloudify_tf.tasks.state_pull
        refresh: tf.cloudify_tf.tasks.state_pull
        reload: { implementation: tf.cloudify_tf.tasks.reload_template, inputs: *reload_inputs }
        plan:
          implementation: tf.cloudify_tf.tasks.plan
          inputs:
            source: { default: { get_property: [SELF, resource_config, source] } }
            source_path: *own_source_path
            force: { default: false }
        import_resource:
          implementation: tf.cloudify_tf.tasks.import_resource
          inputs:
            source: { type: string, default: { get_attribute: [SELF, last_source_location] } }
            source_path: { type: string, <<: *own_source_path }
            variables: *mapping
            environment_variables: *mapping
            resource_address: *blank
            resource_id: *blank
        migrate_state:
          implementation: tf.cloudify_tf.tasks.migrate_state
          inputs:
            backend: { default: { get_property: [SELF, resource_config, backend] } }
            backend_config: *mapping
        tfsec:
          implementation: tf.cloudify_tf.tasks.tfsec
          inputs: { tfsec_config: { default: { get_property: [SELF, tfsec_config] } } }
        tflint:
          implementation: tf.cloudify_tf.tasks.tflint
          inputs: { tflint_config: { default: { get_property: [SELF, tflint_config] } } }
        terratag:
          implementation: tf.cloudify_tf.tasks.terratag
          inputs: { terratag_config: { default: { get_property: [SELF, terratag_config] } } }
        infracost:
          implementation: tf.cloudify_tf.tasks.infracost
          inputs: { infracost_config: { default: { get_property: [SELF, infracost_config] } } }
        opa:
          implementation: tf.cloudify_tf.tasks.evaluate_opa_policy
          inputs:
            decision: { default: terraform/deny }
            opa_config: { default: { get_property: [SELF, opa_config] } }

relationships:
  $.relationships.terraform.run_on_host:
    description: The source is run by the target's program, on this machine
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure: tf.cloudify_tf.tasks.set_directory_config

workflows:
  refresh_terraform_resources:
    mapping: tf.cloudify_tf.workflows.refresh_resources
    availability_rules: *on_modules
    parameters: *selection
  terraform_plan:
    mapping: tf.cloudify_tf.workflows.terraform_plan
    availability_rules: *on_modules
    parameters: *changes
  reload_terraform_template:
    mapping: tf.cloudify_tf.workflows.reload_resources
    availability_rules: *on_modules
    parameters:
      <<: *changes
      destroy_previous: { <<: *off, description: Destroy everything first }
      force: { <<: *off, description: Apply even what differs from the last `terraform_plan` }
  import_terraform_resource:
    mapping: tf.cloudify_tf.workflows.import_resource
    availability_rules: *on_modules
    parameters:
      <<: *changes
      resource_address: { type: string }
      resource_id: { type: string }
  migrate_state:
    mapping: tf.cloudify_tf.workflows.migrate_state
    parameters:
      <<: *selection
      backend: { type: $.types.terraform.Backend, description: "Where the state goes. The name `local` means ctl's store" }
      backend_config: { <<: *mapping, description: More of its options }
  update_terraform_binary:
    mapping: tf.cloudify_tf.workflows.update_terraform_binary
    availability_rules: { <<: *on_modules, node_types_required: [$.nodes.terraform] }
    parameters:
      <<: *selection
      installation_source: { type: string }
  run_infracost:
    mapping: tf.cloudify_tf.workflows.run_infracost
    availability_rules: *on_modules
    parameters:
      <<: *changes
      infracost_config: { type: $.types.terraform.infracost, default: {} }
