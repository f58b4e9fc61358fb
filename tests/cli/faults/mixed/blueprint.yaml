tosca_definitions_version: cloudify_dsl_1_5
imports:
  - native.yaml
  - plugin:cloudify-terraform-plugin
  - plugin:cloudify-ansible-plugin
  - plugin:cloudify-utilities-plugin
  - plugin:ctl

plugins: { probe: { executor: central_deployment_agent, source: probe } }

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
  probed:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: probe.probe_plugin.run
          inputs:
            <<: *marker
            code: |
              ctx.logger.info("using " + inputs["planted"])
              open("{world}/probed-{release}".format(**inputs), "w").close()
              ctx.instance.runtime_properties["release"] = inputs["release"]
        delete:
          implementation: probe.probe_plugin.run
          inputs:
            <<: *marker
            code: |
              marker = "{world}/probed-{release}".format(**inputs)
              if os.path.exists(marker):
                  os.remove(marker)
  copy:
    type: cloudify.nodes.File
    properties:
      resource_config:
        resource_path: unmark.sh
        file_path: { concat: [{ get_input: world }, /copied-, { get_input: version }] }
        owner: { get_sys: [deployment, owner] }
        mode: 644
  command:
    type: ctl.nodes.Command
    properties:
      run: rm -f "$world"/commanded-* && touch "$world/commanded-$release"
      undo: rm -f "$world"/commanded-*
      env: *marker
