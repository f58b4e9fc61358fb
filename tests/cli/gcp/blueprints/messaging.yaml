node_templates:
  topic:
    type: cloudify.nodes.gcp.Topic
    properties: { name: news }
  subscription:
    type: cloudify.nodes.gcp.Subscription
    properties: { topic: news, ack_deadline_seconds: 300 }
    relationships: [{ type: cloudify.relationships.gcp.subscription_connected_to_topic, target: topic }]
  messages:
    type: cloudify.nodes.gcp.TopicMessage
    properties: { topic: news, messages: [{ data: Grüße, attributes: { tone: warm } }, { data: again }] }
    relationships: [{ type: cloudify.relationships.depends_on, target: subscription }]
  pull:
    type: cloudify.nodes.gcp.PullRequest
    properties: { subscription: subscription, max_messages: 2 }
    relationships: [{ type: cloudify.relationships.depends_on, target: messages }]
  acknowledge:
    type: cloudify.nodes.gcp.Acknowledge
    properties: { subscription: subscription, ack_ids: { get_attribute: [pull, ack_ids] } }
