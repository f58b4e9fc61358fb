//! Takes over a deployment that Cloudify installed.
