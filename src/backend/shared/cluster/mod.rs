//! How to reach a Kubernetes cluster, for every back end that does.
