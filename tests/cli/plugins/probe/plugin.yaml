plugins:
  probe:
    executor: central_deployment_agent
    package_name: probe-plugin
    properties: { greeting: { type: string } }

node_types:
  probe.Thing:
    derived_from: cloudify.nodes.Root
    properties: { name: { default: plain }, client_config: { default: {} } }
    interfaces:
      cloudify.interfaces.lifecycle:
        create:
          implementation: probe.probe_plugin.run
          inputs: { code: { default: "trace('create', ctx.node.properties['name'], EDITION)" } }
        delete:
          implementation: probe.probe_plugin.run
          inputs: { code: { default: "trace('delete', ctx.node.properties['name'], EDITION)" } }

  probe.Broken:
    derived_from: cloudify.nodes.Root
    interfaces: { cloudify.interfaces.lifecycle: { create: probe.probe_plugin.absent.create } }
