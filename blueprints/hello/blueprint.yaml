tosca_definitions_version: cloudify_dsl_1_5

description: A small web service on this machine. It needs python3, and no cluster or account.

imports:
  - cloudify/types/types.yaml

inputs:
  greeting:
    type: string
    default: Hello from ctl
  port:
    type: integer
    description: The port on 127.0.0.1; 0 takes a free one.
    default: 0
    constraints:
      - in_range: [0, 65535]

node_types:
  hello.Page:
    derived_from: cloudify.nodes.ApplicationModule
    properties:
      greeting: { type: string }

node_templates:
  site:
    type: cloudify.nodes.Root
    interfaces:
      cloudify.interfaces.lifecycle:
        create: scripts/make-folder.sh
        delete: scripts/remove-folder.sh

  page:
    type: hello.Page
    properties:
      greeting: { get_input: greeting }
    interfaces:
      cloudify.interfaces.lifecycle:
        create: &write_page
          implementation: scripts/write-page.sh
          inputs:
            folder: { get_attribute: [site, folder] }
        update: *write_page
    relationships:
      - { type: cloudify.relationships.contained_in, target: site }

  server:
    type: cloudify.nodes.WebServer
    properties:
      port: { get_input: port }
    interfaces:
      cloudify.interfaces.lifecycle:
        start:
          implementation: scripts/start-server.py
          inputs:
            folder: { get_attribute: [site, folder] }
        stop: scripts/stop-server.py
      cloudify.interfaces.validation:
        check_status: scripts/check-server.py
    relationships:
      - { type: cloudify.relationships.contained_in, target: site }
      - { type: cloudify.relationships.depends_on, target: page }

outputs:
  url:
    description: Where the page is served.
    value: { concat: ['http://127.0.0.1:', { get_attribute: [server, port] }] }
