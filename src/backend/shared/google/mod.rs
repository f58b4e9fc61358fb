//! Google credentials and access tokens.
