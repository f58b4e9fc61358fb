  # Pub/Sub, Monitoring, Logging, roles and discovery.
  $.nodes.gcp.Topic:
    description: A Pub/Sub topic.
    runtime_properties: { topic_path: { description: Its full name. } }
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *needed }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.pubsub.topic.create
          inputs: { name: *name }
        delete: gcp_plugin.cloudify_gcp.pubsub.topic.delete
  $.nodes.gcp.TopicPolicy:
    description: Replaces a topic's IAM policy.
    derived_from: $.nodes.Root
    properties: { <<: *resource, policy: *table, topic: *needed }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.pubsub.topic_policy.set_policy
          inputs:
            policy: *policy
            topic: &topic { default: { get_property: [SELF, topic] } }
  $.nodes.gcp.TopicMessage:
    description: Publishes messages.
    runtime_properties: { messageIds: { description: Their ids. } }
    derived_from: $.nodes.Root
    properties: { <<: *resource, messages: *items, topic: *needed }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.pubsub.message.publish
          inputs: { topic: *topic, messages: { default: { get_property: [SELF, messages] } } }
  $.nodes.gcp.Subscription:
    description: A Pub/Sub subscription.
    runtime_properties: { name_path: { description: Its full name. } }
    derived_from: $.nodes.Root
    properties: { <<: *resource, name: *text, topic: *needed, push_config: *table, ack_deadline_seconds: {} }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.pubsub.subscription.create
          inputs:
            name: *name
            topic: *topic
            push_config: { default: { get_property: [SELF, push_config] } }
            ack_deadline_seconds: { default: { get_property: [SELF, ack_deadline_seconds] } }
        delete: gcp_plugin.cloudify_gcp.pubsub.subscription.delete
  $.nodes.gcp.SubscriptionPolicy:
    description: Replaces a subscription's IAM policy.
    derived_from: $.nodes.Root
    properties: { <<: *resource, policy: *table, subscription: *needed }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.pubsub.subscription_policy.set_policy
          inputs:
            policy: *policy
            subscription: &subscription { default: { get_property: [SELF, subscription] } }
  $.nodes.gcp.Acknowledge:
    description: Acknowledges messages.
    derived_from: $.nodes.Root
    properties: { <<: *resource, subscription: *text, ack_ids: *items }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.pubsub.acknowledge.create
          inputs: { subscription: *subscription, ack_ids: { default: { get_property: [SELF, ack_ids] } } }
  $.nodes.gcp.PullRequest:
    description: Waits for `max_messages` messages.
    runtime_properties: { ack_ids: { description: What acknowledges them. } }
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      subscription: *text
      return_immediately: *off
      max_messages: { type: integer, default: 1 }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.pubsub.pull_request.pull
          inputs:
            subscription: *subscription
            return_immediately: { default: { get_property: [SELF, return_immediately] } }
            max_messages: { default: { get_property: [SELF, max_messages] } }
  $.nodes.gcp.StackDriverGroup:
    description: A monitoring group.
    runtime_properties: { name: { description: Its full name. } }
    derived_from: $.nodes.Root
    properties:
      <<: *client
      project_id: *needed
      display_name: *text
      parent_name: *text
      filter_name: *needed
      is_cluster: *off
    interfaces:
      $.interfaces.lifecycle:
        delete: gcp_plugin.cloudify_gcp.monitoring.stackdriver_group.delete
        create:
          implementation: gcp_plugin.cloudify_gcp.monitoring.stackdriver_group.create
          inputs:
            project_id: &project_id { default: { get_property: [SELF, project_id] } }
            display_name: &display_name { default: { get_property: [SELF, display_name] } }
            parent_name: &parent_name { default: { get_property: [SELF, parent_name] } }
            filter_name: &filter_name { default: { get_property: [SELF, filter_name] } }
            is_cluster: &is_cluster { default: { get_property: [SELF, is_cluster] } }
        update:
          implementation: gcp_plugin.cloudify_gcp.monitoring.stackdriver_group.update
          inputs:
            project_id: *project_id
            display_name: *display_name
            parent_name: *parent_name
            filter_name: *filter_name
            is_cluster: *is_cluster
  $.nodes.gcp.StackDriverTimeSeries:
    description: Writes points to time series.
    derived_from: $.nodes.Root
    properties: { <<: *client, project_id: *needed, time_series: *table }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.monitoring.stackdriver_timeseries.create
          inputs: { project_id: *project_id, time_series: { default: { get_property: [SELF, time_series] } } }
  $.nodes.gcp.StackDriverUpTimeCheckConfig:
    description: An uptime check.
    runtime_properties: { name: { description: Its full name. } }
    derived_from: $.nodes.Root
    properties: { <<: *client, project_id: *needed, uptime_check_config: *table }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.monitoring.stackdriver_uptimecheck.create
          inputs:
            project_id: *project_id
            uptime_check_config: { default: { get_property: [SELF, uptime_check_config] } }
        delete: gcp_plugin.cloudify_gcp.monitoring.stackdriver_uptimecheck.delete
  $.nodes.gcp.LoggingSink:
    description: A log sink.
    runtime_properties:
      name: { description: Its full name. }
      writerIdentity: { description: The account that writes to its destination. }
    derived_from: $.nodes.Root
    properties:
      <<: *client
      parent: *needed
      log_sink: *table
      unique_writer_identity: { type: boolean, required: false }
      sink_type: *needed
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.logging.sink.create
          inputs:
            parent: &parent { default: { get_property: [SELF, parent] } }
            log_sink: &log_sink { default: { get_property: [SELF, log_sink] } }
            sink_type: &sink_type { default: { get_property: [SELF, sink_type] } }
        delete:
          implementation: gcp_plugin.cloudify_gcp.logging.sink.delete
          inputs: { sink_type: *sink_type }
        update:
          implementation: gcp_plugin.cloudify_gcp.logging.sink.update
          inputs: { parent: *parent, log_sink: *log_sink, sink_type: *sink_type }
  $.nodes.gcp.LoggingExclusion:
    description: A log exclusion.
    runtime_properties: { name: { description: Its full name. } }
    derived_from: $.nodes.Root
    properties:
      <<: *client
      parent: *needed
      log_exclusion: *table
      update_mask: { type: boolean, required: false }
      exclusion_type: *needed
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.logging.exclusion.create
          inputs:
            parent: *parent
            log_exclusion: &log_exclusion { default: { get_property: [SELF, log_exclusion] } }
            exclusion_type: &exclusion_type { default: { get_property: [SELF, exclusion_type] } }
        delete:
          implementation: gcp_plugin.cloudify_gcp.logging.exclusion.delete
          inputs: { exclusion_type: *exclusion_type }
        update:
          implementation: gcp_plugin.cloudify_gcp.logging.exclusion.update
          inputs: { parent: *parent, log_exclusion: *log_exclusion, exclusion_type: *exclusion_type }
  $.nodes.gcp.Logging.BillingAccounts.sinks:
    description: A log sink of a billing account.
    derived_from: $.nodes.gcp.LoggingSink
    properties: { sink_type: { type: string, default: BillingAccount } }
  $.nodes.gcp.Logging.Folders.sinks:
    description: A log sink of a folder.
    derived_from: $.nodes.gcp.LoggingSink
    properties: { sink_type: { type: string, default: Folder } }
  $.nodes.gcp.Logging.Organizations.sinks:
    description: A log sink of an organization.
    derived_from: $.nodes.gcp.LoggingSink
    properties: { sink_type: { type: string, default: Organization } }
  $.nodes.gcp.Logging.Projects.sinks:
    description: A log sink of a project.
    derived_from: $.nodes.gcp.LoggingSink
    properties: { sink_type: { type: string, default: Project } }
  $.nodes.gcp.Logging.BillingAccounts.exclusions:
    description: A log exclusion of a billing account.
    derived_from: $.nodes.gcp.LoggingExclusion
    properties: { exclusion_type: { type: string, default: BillingAccount } }
  $.nodes.gcp.Logging.Folders.exclusions:
    description: A log exclusion of a folder.
    derived_from: $.nodes.gcp.LoggingExclusion
    properties: { exclusion_type: { type: string, default: Folder } }
  $.nodes.gcp.Logging.Organizations.exclusions:
    description: A log exclusion of an organization.
    derived_from: $.nodes.gcp.LoggingExclusion
    properties: { exclusion_type: { type: string, default: Organization } }
  $.nodes.gcp.Logging.Organizatios.exclusions:
    description: A misspelling that blueprints use.
    derived_from: $.nodes.gcp.Logging.Organizations.exclusions
  $.nodes.gcp.Logging.Projects.exclusions:
    description: A log exclusion of a project.
    derived_from: $.nodes.gcp.LoggingExclusion
    properties: { exclusion_type: { type: string, default: Project } }
  $.nodes.gcp.Logging.Projects.metrics:
    description: A log-based metric.
    runtime_properties: { name: { description: Its full name. } }
    derived_from: $.nodes.Root
    properties: { <<: *client, parent: *needed, log_metric: *table }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.logging.project_metrics.create
          inputs:
            parent: *parent
            log_metric: &log_metric { default: { get_property: [SELF, log_metric] } }
        delete: gcp_plugin.cloudify_gcp.logging.project_metrics.delete
        update:
          implementation: gcp_plugin.cloudify_gcp.logging.project_metrics.update
          inputs: { parent: *parent, log_metric: *log_metric }
  $.nodes.gcp.IAM.Role:
    description: A custom role of the project.
    runtime_properties: { name: { description: 'Its full name, as bindings need it.' } }
    derived_from: $.nodes.Root
    properties:
      <<: *resource
      name: *text
      title: *text
      description: *text
      permissions: { type: list, default: [] }
      stage: *text
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.iam.role.create
          inputs:
            name: *name
            title: { default: { get_property: [SELF, title] } }
            description: { default: { get_property: [SELF, description] } }
            permissions: { default: { get_property: [SELF, permissions] } }
            stage: { default: { get_property: [SELF, stage] } }
            additional_settings: { default: {} }
        delete: gcp_plugin.cloudify_gcp.iam.role.delete
  $.nodes.gcp.Gcp:
    description: Lists the project's GKE clusters.
    runtime_properties: { resources: { description: 'By location, type and name.' } }
    derived_from: $.nodes.Root
    properties:
      client_config: *table
      zones: { type: list, default: [] }
      resource_config: { type: dict, default: { resource_types: [projects.zones.clusters] } }
    interfaces:
      $.interfaces.lifecycle:
        create:
          implementation: gcp_plugin.cloudify_gcp.workflows.resources.initialize
          inputs:
            resource_config: &resource_config { default: { get_property: [SELF, resource_config] } }
            zones: &zones { default: { get_property: [SELF, zones] } }
        delete:
          implementation: gcp_plugin.cloudify_gcp.workflows.resources.deinitialize
          inputs: { resource_config: *resource_config, zones: *zones }
