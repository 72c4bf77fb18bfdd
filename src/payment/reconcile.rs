//! Finds out what became of payments whose settlement gave no answer.

use url::Url;

use super::{
    chain::{self, Fate},
    facilitator::{Facilitator, Settled},
};
use crate::{
    context::Context,
    error::Result,
    store::{Micros, PaymentRow, PaymentState},
};

/// Six connections may wait at once.
const AT_ONCE: u32 = 5;
/// By then a signature made on our terms has long expired.
const GIVE_UP_SECONDS: u32 = 3600;

/// This runs even with payment off, which the operator may have switched since.
pub async fn reconcile(context: &Context) -> Result<()> {
    let unsettled = context.store.take_unsettled(AT_ONCE, context.now, context.now.plus_seconds(30)).await?;
    let outcomes = futures_util::future::join_all(unsettled.iter().map(|payment| resolve(context, payment))).await;
    outcomes.into_iter().collect()
}

async fn resolve(context: &Context, payment: &PaymentRow) -> Result<()> {
    // The token takes a nonce once, so settling again cannot charge twice.
    let again = match (Facilitator::read(&context.config), &payment.settle_request) {
        (Ok(facilitator), Some(request)) => facilitator.settle(request).await,
        _ => Settled::Unknown,
    };
    let chain = context.config.parsed::<Url>("CHAIN_RPC_URL").unwrap_or_default();
    let fate = match &chain {
        Some(node) if !matches!(again, Settled::Yes { .. }) => chain::fate_of(payment, node, context.now).await,
        _ => None,
    };
    let is_overdue = payment.created_at.plus_seconds(GIVE_UP_SECONDS) < context.now;
    let (state, detail) = match (&again, &fate) {
        (Settled::Yes { transaction }, _) | (_, Some(Fate::Paid { transaction })) => {
            (PaymentState::Settled, Some(transaction.as_str()))
        }
        (_, Some(Fate::SpentOtherwise)) => {
            (PaymentState::Failed, Some("the payer cancelled it, or spent it elsewhere"))
        }
        (_, Some(Fate::Unspent)) if is_overdue => (PaymentState::Failed, Some("the transfer never reached the chain")),
        // A refusal now does not show that the first try failed: its transfer may be why this one is refused.
        (Settled::No { reason }, None) if chain.is_none() => (PaymentState::Presumed, Some(reason.as_str())),
        (_, None) if is_overdue => (PaymentState::Presumed, Some("no answer for an hour")),
        _ => return Ok(()),
    };
    context.store.conclude_payment(&payment.id, state, detail, Micros::now()).await
}
