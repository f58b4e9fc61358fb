//! The deployment back end. It handles nothing yet, so its operations are refused by name.

use async_trait::async_trait;

use crate::engine::{Backend, Context, Failure, Outcome};

pub struct Deployment;

#[async_trait]
impl Backend for Deployment {
    fn handles(&self, _task: &str) -> bool {
        false
    }

    async fn run(&self, _context: &Context) -> Outcome {
        Err(Failure::Fatal("not supported".into()))
    }
}
