//! The Helm plugin, with the real Helm 3 and Helm 4 against the lab's cluster and registry.

/// Makes two tests of each function, which takes the name of the lab's program.
macro_rules! on_both_helms {
    ($($test:ident),* $(,)?) => {
        mod helm3 {
            $(#[test] fn $test() { super::$test("helm3") })*
        }
        mod helm4 {
            $(#[test] fn $test() { super::$test("helm4") })*
        }
    };
}

mod binary;
mod clusters;
mod converge;
mod environment;
mod faults;
mod fixture;
mod like_helm;
mod mistakes;
mod process;
mod recovery;
mod reference;
mod release;
mod sources;
mod values;
mod with_pods;

#[test]
fn every_implementation_has_a_handler() {
    crate::support::assert_all_handled("cloudify-helm-plugin", &[]);
}
