//! Works on many instances at once, on every core.

use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use futures::{StreamExt, stream};
use tokio_util::task::AbortOnDropHandle;

/// Runs `jobs`, and gives `take` their results in order. Each core has `at_once` of them under way. They go to other
/// threads in batches, since handing one over costs more than many a job does.
pub(super) async fn run_in_order<T: Send + 'static>(
    mut jobs: impl ExactSizeIterator<Item = BoxFuture<'static, T>>,
    at_once: usize,
    mut take: impl FnMut(T),
) {
    let batch_size = 2 * at_once;
    // What is done only for the first few, such as a dry run, must not fall to others by chance.
    run_batch(jobs.by_ref().take(batch_size).collect(), at_once).await.into_iter().for_each(&mut take);
    let most_batches = tokio::runtime::Handle::current().metrics().num_workers() + 1;
    let mut running = FuturesOrdered::new();
    loop {
        while running.len() < most_batches && jobs.len() > 0 {
            let batch = run_batch(jobs.by_ref().take(batch_size).collect(), at_once);
            running.push_back(AbortOnDropHandle::new(tokio::spawn(batch)));
        }
        match running.next().await {
            Some(Ok(results)) => results.into_iter().for_each(&mut take),
            Some(Err(failure)) => std::panic::resume_unwind(failure.try_into_panic().unwrap_or_else(|e| Box::new(e))),
            None => return,
        }
    }
}

fn run_batch<T: Send + 'static>(jobs: Vec<BoxFuture<'static, T>>, at_once: usize) -> BoxFuture<'static, Vec<T>> {
    Box::pin(stream::iter(jobs).buffered(at_once).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn results_keep_their_order_however_the_jobs_end() {
        for count in [0, 8, 9, 100] {
            let job = |number: usize| -> BoxFuture<'static, usize> {
                Box::pin(async move {
                    for _ in 0..(count - number) % 7 {
                        tokio::task::yield_now().await;
                    }
                    number
                })
            };
            let mut results = Vec::new();
            run_in_order((0..count).map(job), 4, |number| results.push(number)).await;
            assert_eq!(results, Vec::from_iter(0..count));
        }
    }
}
