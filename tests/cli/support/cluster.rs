//! The lab's Kubernetes cluster.
