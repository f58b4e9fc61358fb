plugins:
  diamond: { executor: host_agent, install: false }
