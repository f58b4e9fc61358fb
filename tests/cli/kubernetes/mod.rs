//! The kubernetes back end.
