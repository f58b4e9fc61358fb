tosca_definitions_version: cloudify_dsl_1_5
imports:
  - native.yaml
  - plugin:cloudify-terraform-plugin
  - plugin:cloudify-ansible-plugin

dsl_definitions:
  - &marker { world: { get_input: world }, release: { get_input: version }, planted: { get_secret: planted } }
  - &playbook
    run_data: *marker
    sources:
      all:
        hosts:
          lab:
            ansible_host: 127.0.0.1
            ansible_port: { get_input: ssh_port }
            ansible_user: centos
            ansible_ssh_private_key_file: { get_secret: ssh_key }

node_templates:
  module:
    type: cloudify.nodes.terraform.Module
    properties:
      resource_config: { source: { location: module }, variables: *marker }
  playbook:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: ansible.cloudify_ansible.tasks.run
          inputs: { <<: *playbook, playbook_path: playbooks/mark.yml }
        delete:
          implementation: ansible.cloudify_ansible.tasks.run
          inputs: { <<: *playbook, playbook_path: playbooks/unmark.yml }
