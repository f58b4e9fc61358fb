//! The helm back end.
