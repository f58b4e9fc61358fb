# ctl's own types. Manifests and Chart are the Kubernetes and Helm back ends under shorter properties.
dsl_definitions:
  - &text { type: string, required: false }
  - &paths { type: list, default: [] }
  - &namespace { <<: *text, description: "Made if it is absent. By default, that of the kubeconfig's context." }
  - &client_config
    required: false
    description: As in the Kubernetes plugin. With none, the user's own kubeconfig is used.

plugins:
  ctl: { executor: central_deployment_agent, install: false }

node_types:
  ctl.nodes.Manifests:
    description: Kubernetes manifests as they are kept for kubectl, applied and waited for.
    derived_from: $.nodes.Root
    properties:
      path: { description: "A file, a folder, a kustomization, or a list of them." }
      namespace: *namespace
      variables: { type: dict, required: false, description: "If given, the files are Jinja templates." }
      client_config: *client_config
    runtime_properties:
      objects: { description: "Each object as last read, under `Kind/name`." }
    interfaces:
      $.interfaces.lifecycle:
        create: ctl.cloudify_kubernetes.tasks.manifests_create
        poststart: ctl.cloudify_kubernetes.tasks.manifests_read
        delete: ctl.cloudify_kubernetes.tasks.manifests_delete
        pull: ctl.cloudify_kubernetes.tasks.manifests_read
        check_drift: ctl.cloudify_kubernetes.tasks.manifests_check_drift
      $.interfaces.validation:
        check_status: ctl.cloudify_kubernetes.tasks.manifests_check_status

  ctl.nodes.Chart:
    description: A Helm chart, installed with the helm on PATH.
    derived_from: $.nodes.Root
    properties:
      chart: { type: string, description: "A folder or archive of the blueprint, a chart of `repo`, or a URL." }
      repo: { <<: *text, description: The URL of a repository or an OCI registry. }
      version: { required: false }
      name: { <<: *text, description: "The release's name. By default, the node's." }
      namespace: *namespace
      values: { type: dict, default: {}, description: Laid over the files. }
      values_files: *paths
      client_config: *client_config
      max_sleep_time: { type: integer, default: 900, description: Seconds to wait for the release to be ready. }
    runtime_properties:
      install_output: { description: What the last install or upgrade printed. }
      status_output: { description: "The release's status, with its manifest by template." }
      kubernetes_status: { description: "The live objects by template, in snake_case." }
    interfaces:
      $.interfaces.lifecycle:
        create: ctl.cloudify_kubernetes.tasks.namespace_create
        start: ctl.cloudify_helm.tasks.install_chart
        delete: ctl.cloudify_helm.tasks.uninstall_chart
        postdelete: ctl.cloudify_kubernetes.tasks.namespace_delete
        check_drift: ctl.cloudify_helm.tasks.check_chart_drift
      $.interfaces.validation:
        check_status: ctl.cloudify_helm.tasks.check_chart_status

  ctl.nodes.Image:
    description: A container image, built when its sources change, for the nodes that depend on it.
    derived_from: $.nodes.Root
    properties:
      name: { type: string, description: "As the manifests write it, with no tag." }
      context: { type: string, default: ., description: The folder to build from. }
      dockerfile: { <<: *text, description: "By default, the context's Dockerfile." }
      target: { <<: *text, description: The stage to build. }
      build_args: { type: dict, default: {} }
      builder: { <<: *text, description: "docker, podman or buildah. By default, the first that is found." }
      command: { <<: *text, description: A shell line that builds $IMAGE in place of the builder. }
      deliver: { default: auto, description: "auto, push, none, or {command: LINE}." }
      sync: { <<: *paths, description: "Each {from, to}: what `ctl dev` copies into containers, with no build." }
    runtime_properties:
      reference: { description: "NAME:TAG, tagged by content." }
    interfaces:
      $.interfaces.lifecycle:
        create: ctl.ctl_tasks.build_image
        delete: ctl.ctl_tasks.forget_image

  ctl.nodes.Command:
    description: A shell line that runs again when its settings or its sources change.
    derived_from: $.nodes.Root
    properties:
      run: { type: string, description: It runs in the blueprint's folder. }
      undo: { <<: *text, description: It runs when the node is removed. }
      env: { type: dict, default: {} }
      sources: { <<: *paths, description: "Files, folders and patterns." }
      after_changes: { type: boolean, default: false, description: Also run once a dependency has changed. }
    interfaces:
      $.interfaces.lifecycle:
        create: ctl.ctl_tasks.run_command
        delete: ctl.ctl_tasks.undo_command
