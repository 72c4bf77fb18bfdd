//! Asks a node of the chain what became of a payment's authorisation.

use doorman_api::x402::hex_digits;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::outbound;
use crate::store::{Micros, PaymentRow};

/// The selector of `authorizationState(address,bytes32)`.
const AUTHORIZATION_STATE: &str = "0xe94a0102";
/// The topics of EIP-3009's `AuthorizationUsed` and `AuthorizationCanceled`, and of ERC-20's `Transfer`.
const USED: &str = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5";
const CANCELLED: &str = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81";
const TRANSFER: &str = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";
/// Of both networks that are supported.
const SECONDS_A_BLOCK: u32 = 2;
const SPARE_BLOCKS: u32 = 100;

pub enum Fate {
    Unspent,
    Paid {
        transaction: String,
    },
    /// Cancelling an authorisation uses up its nonce, and so does another transfer that was signed with it.
    SpentOtherwise,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Log {
    address: String,
    topics: Vec<String>,
    data: String,
    transaction_hash: String,
}

#[derive(Deserialize)]
struct Receipt {
    logs: Vec<Log>,
}

/// `None` if the node does not say.
pub async fn fate_of(payment: &PaymentRow, node: &Url, now: Micros) -> Option<Fate> {
    let (payer, nonce) = (word(&payment.payer)?, word(&payment.nonce)?);
    let asking = json!({"to": payment.asset, "data": format!("{AUTHORIZATION_STATE}{}{}", &payer[2..], &nonce[2..])});
    let state: String = call(node, "eth_call", json!([asking, "latest"])).await?;
    // A node of another chain has no such contract, and answers with no digits at all.
    if hex_digits(&state).filter(|digits| digits.len() == 64)?.ends_with('0') {
        return Some(Fate::Unspent);
    }
    let latest = number(&call::<String>(node, "eth_blockNumber", json!([])).await?)?;
    let first = latest.saturating_sub((payment.created_at.seconds_until(now) / SECONDS_A_BLOCK + SPARE_BLOCKS).into());
    let filter = json!({"address": payment.asset, "fromBlock": format!("{first:#x}"), "topics": [[USED, CANCELLED], payer, nonce]});
    let spending = call::<Vec<Log>>(node, "eth_getLogs", json!([filter])).await?.pop()?;
    if spending.topics.first()? == CANCELLED {
        return Some(Fate::SpentOtherwise);
    }
    let request: Value = serde_json::from_str(payment.settle_request.as_ref()?).ok()?;
    let term = |name: &str| request["paymentRequirements"][name].as_str();
    let (topics, amount) = ([TRANSFER.into(), payer, word(term("payTo")?)?], term("amount")?.parse().ok()?);
    let receipt: Receipt = call(node, "eth_getTransactionReceipt", json!([spending.transaction_hash])).await?;
    let is_ours = |log: &Log| {
        log.address.eq_ignore_ascii_case(&payment.asset) && log.topics == topics && number(&log.data) >= Some(amount)
    };
    let is_paid = receipt.logs.iter().any(is_ours);
    Some(if is_paid { Fate::Paid { transaction: spending.transaction_hash } } else { Fate::SpentOtherwise })
}

async fn call<T: DeserializeOwned>(node: &Url, method: &str, params: Value) -> Option<T> {
    #[derive(Deserialize)]
    struct Reply<T> {
        result: T,
    }
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let reply = outbound::post::<Reply<T>>(node, &body, None, 10).await;
    Some(reply.inspect_err(|cause| worker::console_error!("CHAIN_RPC_URL failed at {method}: {cause}")).ok()?.result)
}

/// An address or a hash, as a topic spells it.
fn word(text: &str) -> Option<String> {
    Some(format!("0x{:0>64}", hex_digits(text)?.to_ascii_lowercase()))
}

fn number(text: &str) -> Option<u128> {
    u128::from_str_radix(text.strip_prefix("0x")?, 16).ok()
}
