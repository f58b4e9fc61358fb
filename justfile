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

# Kill a mixed deployment's runs a thousand times and more, and Terraform's applies 200; play 2,000 sequences of edits, and fill a history
soak:
    CTL_TEST_SEEDS=0..288 tests/run faults::nothing_is_lost --nocapture
    CTL_TEST_SEEDS=0..56 tests/run sweep::nothing_is_lost --nocapture
    CARGO_TARGET_DIR=target/soak CARGO_PROFILE_DEV_OPT_LEVEL=1 CTL_TEST_SEEDS=0..2000 tests/run several_deployments_follow
    CTL_TEST_SEEDS=0..1000 tests/run the_store_stops_growing

# Feed each parser damaged input for so many seconds
fuzz SECONDS="180":
    CTL_FUZZ_SECONDS={{ SECONDS }} cargo test --locked --lib fuzz -- --nocapture

# Install with a release's binary, then update and uninstall with this one
upgrade RELEASE="a8f9d66":
    tests/upgrade {{ RELEASE }}
