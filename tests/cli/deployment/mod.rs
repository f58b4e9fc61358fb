//! The deployment back end.
