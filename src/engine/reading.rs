//! While a plan or a check only reads, one answer from a server can serve every instance that needs it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::sync::OnceCell;

use super::{Error, Session, lock};

type Answer = Result<Arc<Value>, Error>;

/// The answers so far, by question. `None` while steps may be changing the world.
#[derive(Default)]
struct Answers(Mutex<Option<HashMap<String, Arc<OnceCell<Answer>>>>>);

/// Answers are shared until it is dropped.
#[must_use]
pub(crate) struct Reading(Arc<Answers>);

impl Drop for Reading {
    fn drop(&mut self) {
        *lock(&self.0.0) = None;
    }
}

impl Session {
    /// Call only while no step that changes anything runs.
    pub(crate) fn begin_reading(&self) -> Reading {
        let answers = self.cache::<Answers>();
        *lock(&answers.0) = Some(HashMap::new());
        Reading(answers)
    }

    /// Runs `ask` once for each `question`. Gives `None`, without asking, when a shared answer could be out of date.
    pub(crate) async fn shared_answer(
        &self,
        question: String,
        ask: impl Future<Output = Result<Value, Error>>,
    ) -> Option<Answer> {
        let answer = lock(&self.cache::<Answers>().0).as_mut()?.entry(question).or_default().clone();
        Some(answer.get_or_init(|| async { ask.await.map(Arc::new) }).await.clone())
    }

    /// Whether `--no-drift` was given.
    pub(crate) fn skips_drift(&self) -> bool {
        self.remote().skips_drift
    }
}
