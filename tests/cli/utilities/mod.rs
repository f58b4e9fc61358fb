//! The utilities back end.
