//! A shared pointer that keeps the compiler from looking inside.
//!
//! Each method of an `async_trait` proves anew that all it holds is `Send`, down to the last field, and nearly all hold a
//! session. Proving that once, here, takes minutes off a build. The largest futures are boxed for the same reason.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;

/// As `Arc<T>`.
pub(crate) struct Opaque<T>(Arc<dyn Borrow<T> + Send + Sync>);

impl<T: Send + Sync + 'static> Opaque<T> {
    pub fn new(value: T) -> Self {
        Opaque(Arc::new(value))
    }
}

impl<T> Clone for Opaque<T> {
    fn clone(&self) -> Self {
        Opaque(self.0.clone())
    }
}

impl<T> Deref for Opaque<T> {
    type Target = T;

    fn deref(&self) -> &T {
        <dyn Borrow<T> + Send + Sync>::borrow(&*self.0)
    }
}
