# shellcheck shell=bash
# Both major versions of Helm. They come with `kube`; there is nothing to start.

tools_helm() {
  conda_tool helm3 kubernetes-helm=3.19.0
  conda_tool helm4 kubernetes-helm=4.2.0
  link helm3 helm3/bin/helm
  link helm4 helm4/bin/helm
  link helm helm3/bin/helm
}
