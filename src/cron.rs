//! What runs every minute.

use crate::{
    context::Context,
    error::Result,
    payment,
    store::{Queue, Requester},
};

/// Neither job's failure stops the other.
pub async fn run(context: &Context) {
    let (rechecks, payments) = futures_util::future::join(queue_rechecks(context), payment::reconcile(context)).await;
    for error in [rechecks, payments].into_iter().filter_map(Result::err) {
        worker::console_error!("cron: {}", error.detail.message);
    }
}

async fn queue_rechecks(context: &Context) -> Result<()> {
    context.store.forget_pauses(context.now).await?;
    context.require_storage(Requester::Recheck).await?;
    let mut room = context.config.number("RECHECKS_PER_MINUTE", 2, 0..=1000)?;
    let hours: i32 = context.config.number("RECHECK_HOURS", 24, 0..=24 * 365)?;
    let mut queues = [Queue::Static, Queue::Package];
    // They share one rate, and take it in turns to go first.
    queues.rotate_left(context.now.minute() as usize % 2);
    for queue in queues {
        room -= context.store.queue_rechecks(queue, room, context.now.plus_seconds(-hours * 3600), context.now).await?;
    }
    Ok(())
}
