# The interface of the Helm plugin.
dsl_definitions:
  - &text { type: string, required: false }
  - &required { type: string, required: true }
  - &list { default: [] }
  - &blank { type: string, default: '' }
  - &flags { default: [], description: "Options for helm, each {name, value}, or {name} alone" }
  - &with_flags { flags: *list }
  - &with_chart { chart: { default: '' }, flags: *list }
  - &external { type: boolean, default: false, description: "It exists already, and is never changed or removed" }
  - &common
    helm_config: { type: $.types.helm.HelmConfig }
    max_sleep_time: { type: integer, default: 300, description: Seconds that one helm command may take }

plugins:
  helm: { executor: central_deployment_agent, package_name: cloudify-helm-plugin, package_version: 0.4.12 }

data_types:
  $.types.helm.HelmConfig:
    properties:
      executable_path: { type: string, default: '', required: false }
  $.types.helm.ApiOptions:
    properties: { host: *text, api_key: *text, ssl_ca_cert: *text }
  $.types.helm.ConfigurationVariant:
    properties:
      blueprint_file_name: *text
      manager_file_path: *text
      file_content: { required: false }
      api_options: { type: $.types.helm.ApiOptions, required: false }
  $.types.helm.AuthenticationVariant:
    properties:
      gcp_service_account: *text
      aws_access_key_id: *text
      aws_secret_access_key: *text
      aws_default_region: *text
  $.types.helm.ClientConfig:
    properties:
      configuration: { type: $.types.helm.ConfigurationVariant }
      authentication: { type: $.types.helm.AuthenticationVariant, required: false }
  $.types.helm.ReleaseConfig:
    properties:
      name: *required
      chart: { <<: *required, description: "A folder or archive of the blueprint, REPO/CHART, or a URL" }
      values_file: *text
      set_values: { default: [], description: "Each {name, value}, as for --set" }
      flags: *flags
  $.types.helm.RepoConfig:
    properties: { name: *required, repo_url: *required, flags: *flags }
  $.types.helm.RegistryConfig:
    properties: { host: *text, flags: {} }

node_types:
  $.nodes.helm.Binary:
    description: The helm program, with repositories and logins of its own.
    derived_from: $.nodes.SoftwareComponent
    properties:
      <<: *common
      use_existing_resource: { type: boolean, default: false, description: Never download helm }
      installation_source: { type: string, default: "https://get.helm.sh/helm-v3.6.0-linux-amd64.tar.gz" }
    runtime_properties:
      executable_path: { description: The program }
      HELM_CONFIG_HOME: { description: Its folder of repositories and logins }
      HELM_CACHE_HOME: { description: Its folder of indexes }
      HELM_DATA_HOME: { description: Its folder of plugins }
    interfaces:
      $.interfaces.lifecycle:
        create: helm.cloudify_helm.tasks.install_binary
        poststart: &check_binary helm.cloudify_helm.tasks.check_status_binary
        delete: helm.cloudify_helm.tasks.uninstall_binary
      $.interfaces.validation: { check_status: *check_binary, check_drift: *check_binary }

  $.nodes.helm.Repo:
    description: A chart repository that releases can name.
    derived_from: $.nodes.Root
    properties:
      <<: *common
      use_external_resource: *external
      resource_config: { type: $.types.helm.RepoConfig, required: true }
    runtime_properties:
      list_output: { description: "The repositories when this one was added, each {name, url}" }
      repo_list: { description: The repositories at the last update }
    interfaces:
      $.interfaces.lifecycle:
        start: { implementation: helm.cloudify_helm.tasks.add_repo, inputs: *with_flags }
        delete: { implementation: helm.cloudify_helm.tasks.remove_repo, inputs: *with_flags }
        check_drift: helm.cloudify_helm.tasks.repo_check_drift
      $.interfaces.validation:
        check_status: &list_repos helm.cloudify_helm.tasks.repo_list
        check_drift: *list_repos
      helm:
        update_repo: { implementation: helm.cloudify_helm.tasks.update_repo, inputs: *with_flags }

  $.nodes.helm.Registry:
    description: A login to an OCI registry of charts.
    derived_from: $.nodes.Root
    properties:
      <<: *common
      resource_config: { type: $.types.helm.RegistryConfig, required: true }
    interfaces:
      $.interfaces.lifecycle:
        create: { implementation: helm.cloudify_helm.tasks.registry_login, inputs: *with_flags }
        delete: { implementation: helm.cloudify_helm.tasks.registry_logout, inputs: *with_flags }

  $.nodes.helm.Release:
    description: A chart, installed on a cluster.
    derived_from: $.nodes.Root
    properties:
      <<: *common
      max_sleep_time: { type: integer, default: 900, description: Seconds to wait for the release to be ready }
      use_external_resource: *external
      client_config: { type: $.types.helm.ClientConfig, required: true }
      resource_config: { type: $.types.helm.ReleaseConfig, required: true }
    runtime_properties:
      install_output: { description: What the last install or upgrade printed }
      status_output: { description: "The release's status, with its manifest by template" }
      kubernetes_status: { description: "The live objects by template, in snake_case" }
    interfaces:
      $.interfaces.lifecycle:
        start: { implementation: helm.cloudify_helm.tasks.install_release, inputs: *with_flags }
        poststart: &check_release helm.cloudify_helm.tasks.check_release_status
        delete: { implementation: helm.cloudify_helm.tasks.uninstall_release, inputs: *with_flags }
        check_drift: &check_drift helm.cloudify_helm.tasks.check_release_drift
      $.interfaces.validation: { check_status: *check_release, check_drift: *check_drift }
      helm:
        upgrade_release:
          implementation: helm.cloudify_helm.tasks.upgrade_release
          inputs: { <<: *with_chart, set_values: *list, values_file: *blank }
        pull: { implementation: helm.cloudify_helm.tasks.pull_chart, inputs: *with_chart }
        push: { implementation: helm.cloudify_helm.tasks.push_chart, inputs: *with_chart }

relationships:
  $.helm.relationships.run_on_host:
    description: The source uses this Binary's program, repositories and logins.
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure: helm.cloudify_helm.tasks.inject_env_properties
  $.relationships.helm.connected_to_shared_cluster:
    description: The release goes to this SharedCluster, with its token.
    derived_from: $.relationships.connected_to

workflows:
  update_repositories:
    mapping: helm.cloudify_helm.workflows.update_repositories
    parameters: { node_instance_id: { type: string }, flags: *list }
  upgrade_release:
    mapping: helm.cloudify_helm.workflows.upgrade_release
    parameters:
      node_instance_id: { type: string }
      chart: { required: true, default: '' }
      flags: *list
      set_values: *list
      values_file: *blank
