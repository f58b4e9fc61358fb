# List the recipes
default:
    @just --list

# Install the first example, which needs no cluster or account
hello:
    cargo run --locked -- install blueprints/hello

# Start the lab, run the tests whose names contain FILTER, and stop the lab
test *FILTER:
    tests/run {{ FILTER }}

# Check formatting and lints
lint:
    tests/lint

# Run what CI runs
ci:
    .ci/run

# Measure a release build beside its peers
bench *NAMES:
    tests/bench/run {{ NAMES }}

# Run the long tests of reliability
soak: soak-kills soak-edits

# Kill ctl over 3,000 times: in a deployment of every back end, in each back end alone, and inside Terraform's applies
soak-kills:
    cargo build --locked --release
    CTL_TEST_BINARY=$PWD/target/release/ctl CTL_TEST_SEEDS=0..72 tests/run faults::nothing_is_lost --nocapture
    CTL_TEST_BINARY=$PWD/target/release/ctl tests/run faults::one_by_one --ignored --nocapture
    CTL_TEST_BINARY=$PWD/target/release/ctl CTL_TEST_SEEDS=0..56 tests/run sweep::nothing_is_lost --nocapture

# Play so many sequences of edits, and fill a history
soak-edits SEQUENCES="2000":
    cargo build --locked --release
    CTL_TEST_BINARY=$PWD/target/release/ctl CTL_TEST_SEEDS=0..{{ SEQUENCES }} tests/run several_deployments_follow
    CTL_TEST_BINARY=$PWD/target/release/ctl CTL_TEST_SEEDS=0..1000 tests/run the_store_stops_growing

# Feed each parser damaged input for so many seconds
fuzz SECONDS="180":
    CTL_FUZZ_SECONDS={{ SECONDS }} cargo test --locked --lib fuzz -- --nocapture

# Install with a release's binary, then update and uninstall with this one
upgrade RELEASE="a8f9d66":
    tests/upgrade {{ RELEASE }}
