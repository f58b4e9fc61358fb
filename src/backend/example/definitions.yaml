plugins:
  notes: { executor: central_deployment_agent, install: false }

node_types:
  $.nodes.Note:
    derived_from: $.nodes.Root
    properties:
      path: { type: string }
      text: { type: string }
    interfaces:
      $.interfaces.lifecycle:
        create: notes.note_tasks.write
        delete: notes.note_tasks.delete
