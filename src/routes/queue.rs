use axum::{
    Json,
    body::Body,
    http::{HeaderMap, StatusCode},
    response::{AppendHeaders, IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use doorman_api::{ErrorBody, ErrorCode, GradeRequest, Price, Queued};
use serde_json::json;

use crate::{
    context::Context,
    error::{ApiError, Result},
    extract,
    order::{Order, Placed, Wanted},
    payment::{self, Offer, Terms},
};

const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_SERVERS: usize = 100;
const MAX_OWNER_BYTES: usize = 128;

/// Start an audit of an MCP server, at a URL or in an npm or PyPI package
///
/// Use it when `get_grade` finds no grade, or a stale one. It answers at once with `audits[0].audit_id`, never with a
/// provisional grade; ask `get_audit` every few seconds for the result. A server that is already queued gets the same
/// audit. This is the only operation that can cost money: see `get_price`. A paid audit is full; a free one may be static.
#[utoipa::path(post, path = "/grade", tag = "grades", security((), ("gateway_key" = []), ("gateway_token" = [])),
    request_body(content = GradeRequest, description = "One server. A list of up to 100 is accepted too, and if any is refused, none is queued."),
    params(("x-owner" = Option<String>, Header, max_length = 128, nullable = false,
        description = "A public label under which `get_allowlist` lists the server. The default is `anonymous`.")),
    responses(
        (status = 202, description = "The audit is queued", body = Queued),
        (status = 400, description = "The body, a URL or the payment is malformed; the message says why", body = ErrorBody),
        (status = 401, description = "The key is wrong", body = ErrorBody),
        (status = 402, description = "Pay with x402 version 2; the terms are in the `PAYMENT-REQUIRED` header", body = ErrorBody),
        (status = 409, description = "The payment has already bought another request", body = ErrorBody),
        (status = 413, description = "The body is over 256 KiB", body = ErrorBody),
        (status = 429, description = "A limit is reached; wait as long as `Retry-After` says", body = ErrorBody),
        (status = 503, description = "Payment cannot be taken now, and nothing was charged", body = ErrorBody),
    ))]
#[worker::send]
pub async fn request_audit(context: Context, headers: HeaderMap, body: Body) -> Result<Response> {
    let text = extract::text(body, MAX_BODY_BYTES).await?;
    // The shape is chosen first, so that an error can name the field rather than "no variant matched".
    let is_list = text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with('[');
    let requests: Vec<GradeRequest> = if is_list { extract::json(&text)? } else { vec![extract::json(&text)?] };
    if !(1..=MAX_SERVERS).contains(&requests.len()) {
        return Err(ApiError::invalid(format!("send from 1 to {MAX_SERVERS} servers")));
    }
    let wanted = |(index, request): (usize, &GradeRequest)| {
        let place = if is_list { format!("[{index}].url") } else { "url".into() };
        let url = context.auditable_url(&request.url).map_err(|error| error.at(place))?;
        Ok(Wanted::new(url, request.static_only))
    };
    let order = Order {
        servers: requests.iter().enumerate().map(wanted).collect::<Result<_>>()?,
        owner: owner(&headers)?,
        resource: format!("{}/grade", context.origin),
        offer: headers.get("payment-signature").map(|value| Offer::from_header(value.as_bytes(), &requests)),
    };
    let header = |name, value: serde_json::Value| (name, BASE64_STANDARD.encode(value.to_string()));
    let receipt_header =
        |receipt: Option<_>| AppendHeaders(receipt.map(|receipt| header("payment-response", json!(receipt))));
    Ok(match order.place(&context).await? {
        Placed::Queued(queued, receipt) => {
            (StatusCode::ACCEPTED, receipt_header(receipt), Json(queued)).into_response()
        }
        Placed::Unpaid(challenge, receipt) => {
            let message = format!(
                "{}; the x402 terms are in the PAYMENT-REQUIRED header, and `static_only` is free",
                challenge.error
            );
            let error = ApiError::new(ErrorCode::PaymentRequired, message);
            ([header("payment-required", json!(challenge))], receipt_header(receipt), error).into_response()
        }
    })
}

/// Get the price of a full audit
///
/// Static audits, and reading grades, tapes, the feed and badges, are always free.
#[utoipa::path(get, path = "/price", tag = "grades",
    responses(
        (status = 200, description = "The price", body = Price),
        (status = 503, description = "Payment is on, and not set up", body = ErrorBody),
    ))]
#[worker::send]
pub async fn get_price(context: Context) -> Result<Json<Price>> {
    let terms = payment::is_on(&context.config)?.then(|| Terms::read(&context.config)).transpose()?;
    if terms.is_some() {
        context.config.require_probe_model()?;
    }
    Ok(Json(Price {
        payment_required: terms.is_some(),
        price_usdc: terms.as_ref().map_or(0.0, |terms| terms.price.dollars()),
        network: terms.map(|terms| terms.network.id.into()),
    }))
}

fn owner(headers: &HeaderMap) -> Result<&str> {
    let Some(label) = headers.get("x-owner").filter(|label| !label.is_empty()) else { return Ok("anonymous") };
    let label = str::from_utf8(label.as_bytes()).ok().filter(|label| label.len() <= MAX_OWNER_BYTES);
    label.ok_or_else(|| ApiError::invalid(format!("x-owner must be text of at most {MAX_OWNER_BYTES} bytes")))
}
