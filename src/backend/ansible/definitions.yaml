# The interface of the Ansible plugin.
dsl_definitions:
  - &blank { type: string, default: '' }
  - &list { type: list, default: [] }
  - &no_effect { type: boolean, default: false, description: Has no effect }
  - &program
    ansible_playbook_executable_path: { <<: *blank, description: Your own `ansible-playbook` }
    ansible_external_venv: { <<: *blank, description: "Your own virtual environment, into which nothing is installed" }
    extra_packages: { <<: *list, description: Python packages for an environment that ctl builds }
    galaxy_collections: *list
  - &settings
    <<: *program
    roles: { <<: *list, description: Roles to take from Galaxy }
    module_path: *blank
    playbook_source_path: { <<: *blank, description: "A folder, an archive, an archive's URL or a git repository with the playbook" }
    playbook_path: { <<: *blank, description: The playbook. Its whole folder goes with it }
    site_yaml_path: { <<: *blank, description: An older name for `playbook_path` }
    additional_playbook_files: { <<: *list, description: More files of the blueprint }
    sources: { <<: *blank, description: "The inventory: a mapping, a file or its text" }
    run_data: { default: {}, description: Extra variables }
    sensitive_keys: { type: list, default: [ansible_password], description: The keys whose values are masked }
    options_config: { default: {}, description: "Options for `ansible-playbook`, by their long names" }
    ansible_env_vars:
      default:
        ANSIBLE_HOST_KEY_CHECKING: 'False'
        ANSIBLE_INVALID_TASK_ATTRIBUTE_FAILED: 'False'
        ANSIBLE_STDOUT_CALLBACK: json
    debug_level: { type: integer, default: 2, description: How verbose Ansible is under `ctl -v` }
    log_stdout: { type: boolean, default: true, description: Log a line for each task and host }
    additional_args: { <<: *blank, description: "More options, split into words with no shell" }
    start_at_task: *blank
    scp_extra_args: *blank
    sftp_extra_args: *blank
    ssh_common_args: *blank
    ssh_extra_args: *blank
    timeout: { type: string, default: '10', description: Seconds that a connection may take }
    save_playbook: *no_effect
    remerge_sources: { type: boolean, default: false, description: Add a relationship's target to the last inventory }
    ansible_become: *no_effect
    tags: { <<: *list, description: "One run for each, in this order" }
    auto_tags: { type: boolean, default: false, description: ctl refuses `true` }
    number_of_attempts: { type: integer, default: 3, description: How often it runs if a host stops answering }
    store_facts: { type: boolean, default: true }
  - &from_properties
    ansible_playbook_executable_path: { default: { get_property: [SELF, ansible_playbook_executable_path] } }
    extra_packages: { default: { get_property: [SELF, extra_packages] } }
    galaxy_collections: { default: { get_property: [SELF, galaxy_collections] } }
    roles: { default: { get_property: [SELF, roles] } }
    playbook_source_path: { default: { get_property: [SELF, playbook_source_path] } }
    playbook_path: { default: { get_property: [SELF, playbook_path] } }
    site_yaml_path: { default: { get_property: [SELF, site_yaml_path] } }
    save_playbook: { default: { get_property: [SELF, save_playbook] } }
    remerge_sources: { default: { get_property: [SELF, remerge_sources] } }
    sources: { default: { get_property: [SELF, sources] } }
    run_data: { default: { get_property: [SELF, run_data] } }
    sensitive_keys: { default: { get_property: [SELF, sensitive_keys] } }
    options_config: { default: { get_property: [SELF, options_config] } }
    ansible_env_vars: { default: { get_property: [SELF, ansible_env_vars] } }
    debug_level: { default: { get_property: [SELF, debug_level] } }
    additional_args: { default: { get_property: [SELF, additional_args] } }
    start_at_task: { default: { get_property: [SELF, start_at_task] } }
    scp_extra_args: { default: { get_property: [SELF, scp_extra_args] } }
    sftp_extra_args: { default: { get_property: [SELF, sftp_extra_args] } }
    ssh_common_args: { default: { get_property: [SELF, ssh_common_args] } }
    ssh_extra_args: { default: { get_property: [SELF, ssh_extra_args] } }
    timeout: { default: { get_property: [SELF, timeout] } }
    tags: { default: { get_property: [SELF, tags] } }
    auto_tags: { default: { get_property: [SELF, auto_tags] } }
    number_of_attempts: { default: { get_property: [SELF, number_of_attempts] } }
    store_facts: { default: { get_property: [SELF, store_facts] } }
  - &from_attributes
    ansible_playbook_executable_path: { default: { get_attribute: [SOURCE, ansible_playbook_executable_path] } }
    extra_packages: { default: { get_attribute: [SOURCE, extra_packages] } }
    galaxy_collections: { default: { get_attribute: [SOURCE, galaxy_collections] } }
    playbook_source_path: { default: { get_attribute: [SOURCE, playbook_source_path] } }
    playbook_path: { default: { get_attribute: [SOURCE, playbook_path] } }
    site_yaml_path: { default: { get_attribute: [SOURCE, site_yaml_path] } }
    save_playbook: { default: { get_attribute: [SOURCE, save_playbook] } }
    remerge_sources: { default: { get_attribute: [SOURCE, remerge_sources] } }
    sources: { default: { get_attribute: [SOURCE, sources] } }
    run_data: { default: { get_attribute: [SOURCE, run_data] } }
    sensitive_keys: { default: { get_attribute: [SOURCE, sensitive_keys] } }
    options_config: { default: { get_attribute: [SOURCE, options_config] } }
    ansible_env_vars: { default: { get_attribute: [SOURCE, ansible_env_vars] } }
    debug_level: { default: { get_attribute: [SOURCE, debug_level] } }
    additional_args: { default: { get_attribute: [SOURCE, additional_args] } }
    start_at_task: { default: { get_attribute: [SOURCE, start_at_task] } }
    scp_extra_args: { default: { get_attribute: [SOURCE, scp_extra_args] } }
    sftp_extra_args: { default: { get_attribute: [SOURCE, sftp_extra_args] } }
    ssh_common_args: { default: { get_attribute: [SOURCE, ssh_common_args] } }
    ssh_extra_args: { default: { get_attribute: [SOURCE, ssh_extra_args] } }
    timeout: { default: { get_attribute: [SOURCE, timeout] } }
    tags: { default: { get_attribute: [SOURCE, tags] } }
    auto_tags: { default: { get_attribute: [SOURCE, auto_tags] } }
  - &run { implementation: ansible.cloudify_ansible.tasks.run, inputs: *from_properties }
  - &naming { group_name: { default: '' }, hostname: { default: '' } }

plugins:
  ansible: { executor: central_deployment_agent, package_name: cloudify-ansible-plugin, package_version: 3.2.8 }

aliases:
  $.ansible.relationships.*: $.relationships.ansible.*

node_types:
  $.nodes.ansible.Ansible:
    description: Says which Ansible runs the playbooks that are related to it
    derived_from: $.nodes.SoftwareComponent
    properties:
      <<: *program
      use_existing_resource: *no_effect
      installation_source:
        { type: string, default: ansible==4.10.0, description: "What pip installs. For the default, the one on PATH comes first" }
    interfaces:
      $.interfaces.lifecycle:
        create: ansible.cloudify_ansible.tasks.install
        delete: ansible.cloudify_ansible.tasks.uninstall
      ansible:
        update_venv:
          implementation: ansible.cloudify_ansible.tasks.update_venv
          inputs: { extra_packages: { default: [] }, galaxy_collections: { default: [] }, roles: { default: [] } }
  $.nodes.ansible.Executor:
    description: Runs a playbook when it starts, and again after each change
    derived_from: $.nodes.Root
    properties: *settings
    interfaces:
      $.interfaces.lifecycle:
        precreate: ansible.cloudify_ansible.tasks.precreate
        start: *run
        delete: ansible.cloudify_ansible.tasks.cleanup
      ansible:
        reload: *run
  $.nodes.ansible.Playbook:
    description: A playbook that each of its `run_on_host` relationships runs
    derived_from: $.nodes.Root
    properties:
      <<: *settings
      kerberos_config: { type: string, required: false, description: ctl refuses it }
    interfaces:
      $.interfaces.lifecycle:
        precreate: ansible.cloudify_ansible.tasks.precreate
        configure: ansible.cloudify_ansible.tasks.configure
        start: { implementation: ansible.cloudify_ansible.tasks.set_playbook_config, inputs: *from_properties }
        poststart: { implementation: ansible.cloudify_ansible.tasks.store_facts, inputs: *from_properties }
      ansible:
        reload: *run

relationships:
  $.relationships.ansible.connected_to_host:
    description: Adds the target to the source's runtime property `sources`
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        preconfigure:
          implementation: ansible.cloudify_ansible.tasks.ansible_requires_host
          inputs: { <<: *naming, host_config: { default: {} } }
        unlink: { implementation: ansible.cloudify_ansible.tasks.ansible_remove_host, inputs: *naming }
  $.relationships.ansible.run_on_host:
    description: Runs the source's playbook, on the target unless it has `sources`
    derived_from: $.relationships.connected_to
    source_interfaces:
      $.interfaces.relationship_lifecycle:
        establish: { implementation: ansible.cloudify_ansible.tasks.run, inputs: *from_attributes }
        unlink: ansible.cloudify_ansible.tasks.cleanup

workflows:
  reload_ansible_playbook:
    mapping: ansible.cloudify_ansible.workflows.reload_playbook
    availability_rules: { node_instances_active: [all, partial] }
    parameters:
      <<: *settings
      node_instance_ids: { <<: *list, item_type: node_instance, description: "These instances, and not all" }
      node_ids: { <<: *list, item_type: node_id, description: "These nodes, and not all" }
  update_playbook_venv:
    mapping: ansible.cloudify_ansible.workflows.update_playbook_venv
    parameters: { extra_packages: *list, galaxy_collections: *list, roles: *list }
