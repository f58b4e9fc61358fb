//! The ssh back end.
