//! The aws back end.
