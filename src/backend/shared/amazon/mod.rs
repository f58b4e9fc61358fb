//! AWS credentials, request signing and EKS tokens.
