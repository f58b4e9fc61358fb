//! Whether an object that lacks only its external address is waited for.

/// What a wait does about a LoadBalancer or an Ingress that has no address, which a local cluster never gives.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum AddressWait {
    #[default]
    Wait,
    /// `--no-wait-address`
    Skip,
}
