# The fabric plugin brings tasks, and no types.
plugins:
  fabric: { executor: central_deployment_agent, install: false }
