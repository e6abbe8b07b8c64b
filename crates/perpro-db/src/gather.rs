//! Letting a batch grow, without a timer.

const TURNS: usize = 4;

/// Lets other tasks run for as long as they add to a queue, whose length `queued` gives. So a busy process makes large
/// batches, and an idle one comes straight back.
pub async fn gather(queued: impl Fn() -> usize) {
    for _ in 0..TURNS {
        let before = queued();
        tokio::task::yield_now().await;
        if queued() == before {
            break;
        }
    }
}
