//! What runs every minute.

use crate::{context::Context, error::Result, payment, store::Queue};

/// Neither job's failure stops the other.
pub async fn run(context: &Context) {
    let (rechecks, payments) = futures_util::future::join(queue_rechecks(context), payment::reconcile(context)).await;
    for error in [rechecks, payments].into_iter().filter_map(Result::err) {
        worker::console_error!("cron: {}", error.detail.message);
    }
}

async fn queue_rechecks(context: &Context) -> Result<()> {
    let most = context.config.number("RECHECKS_PER_MINUTE", 5, 0..=1000)?;
    let hours: i32 = context.config.number("RECHECK_HOURS", 24, 0..=24 * 365)?;
    for queue in [Queue::Static, Queue::Package] {
        context.store.queue_rechecks(queue, most, context.now.plus_seconds(-hours * 3600), context.now).await?;
    }
    Ok(())
}
