tosca_definitions_version: cloudify_dsl_1_5

description: |
  A playbook that writes a page on this machine. It needs Ansible, or Python to install that with.

imports:
  - cloudify/types/types.yaml
  - plugin:cloudify-ansible-plugin

inputs:
  folder: { type: string, default: /tmp/ctl-ansible-site }
  greeting: { type: string, default: Hello }

dsl_definitions:
  - &settings
    sources:
      all:
        hosts:
          laptop: { ansible_connection: local, ansible_python_interpreter: "{{ ansible_playbook_python }}" }
    run_data:
      folder: { get_input: folder }
      greeting: { get_input: greeting }

node_templates:
  site:
    type: cloudify.nodes.ansible.Executor
    properties:
      <<: *settings
      playbook_path: playbook/site.yml
    interfaces:
      cloudify.interfaces.lifecycle:
        stop:
          implementation: ansible.cloudify_ansible.tasks.run
          inputs: { <<: *settings, playbook_path: playbook/remove.yml }

outputs:
  page: { value: { get_attribute: [site, page] } }
