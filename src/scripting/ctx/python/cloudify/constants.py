"""The names that scripts compare with. Those of a Manager's ports, paths and queues are left out."""

DEPLOYMENT = "deployment"
NODE_INSTANCE = "node-instance"
RELATIONSHIP_INSTANCE = "relationship-instance"

COMPUTE_NODE_TYPE = "cloudify.nodes.Compute"
COMPONENT = "component"
SHARED_RESOURCE = "sharedresource"
DEFAULT_NETWORK_NAME = "default"
DEFAULT_TENANT_NAME = "default_tenant"

AGENT_INSTALL_METHOD_NONE = "none"
AGENT_INSTALL_METHOD_REMOTE = "remote"
AGENT_INSTALL_METHOD_INIT_SCRIPT = "init_script"
AGENT_INSTALL_METHOD_PROVIDED = "provided"
AGENT_INSTALL_METHOD_PLUGIN = "plugin"
