//! The gcp back end.
