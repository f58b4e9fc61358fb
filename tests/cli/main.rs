//! Tests of the real binary. One test program, since each costs a link.

mod hello;
mod support;
