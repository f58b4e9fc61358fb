//! SSH connections, for the fabric plugin and for scripts that run on a host.
