//! `/mcp`: a server with one tool, over Streamable HTTP. It keeps no session in either lifecycle.

mod envelope;
mod report;
mod tool;

use axum::{
    Json,
    body::Body,
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use doorman_safety::address::Scope;
use doorman_tape::{
    json_rpc,
    protocol::{INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR, Revision, SERVER_INFO_KEY},
};
use serde_json::{Value, json};

use self::envelope::{Call, Fault, has_handshake, revisions};
use crate::{context::Context, extract};

const MAX_BODY_BYTES: usize = 64 * 1024;
/// Revision 2025-03-26 has batches. A call may take a dozen of a request's 50 queries.
const MAX_BATCH: usize = 4;
const CACHE_MILLIS: u32 = 3_600_000;
const INSTRUCTIONS: &str = "Grades public MCP servers from A to F, and links to the evidence behind each grade. \
    The grade tool takes a server's URL.";

#[worker::send]
pub async fn serve(context: Context, headers: HeaderMap, body: Body) -> Response {
    let refuse = |fault: Fault| (fault.status, Json(json_rpc::failure(&Value::Null, fault.error))).into_response();
    if is_foreign(&context, &headers) {
        return refuse(Fault::new(
            StatusCode::FORBIDDEN,
            INVALID_REQUEST,
            "pages of other sites may not call this server",
        ));
    }
    let message = match extract::text(body, MAX_BODY_BYTES).await.and_then(|text| extract::json::<Value>(&text)) {
        Ok(message) => message,
        Err(error) => return refuse(Fault::new(error.status(), PARSE_ERROR, &error.detail.message)),
    };
    let reply = match message.as_array() {
        None => answer(&context, &message, &headers).await,
        Some(batch) if (1..=MAX_BATCH).contains(&batch.len()) => {
            let mut replies = Vec::new();
            for message in batch {
                replies.extend(answer(&context, message, &headers).await.map(|(_, reply)| reply));
            }
            (!replies.is_empty()).then(|| (StatusCode::OK, replies.into()))
        }
        Some(_) => {
            return refuse(Fault::bad(INVALID_REQUEST, &format!("a batch holds from 1 to {MAX_BATCH} messages")));
        }
    };
    reply.map_or(StatusCode::ACCEPTED.into_response(), |(status, reply)| (status, Json(reply)).into_response())
}

/// Under `wrangler dev`, a page can also reach the service by pointing its own name at loopback.
fn is_foreign(context: &Context, headers: &HeaderMap) -> bool {
    let is_local_caller = context.caller.address.is_some_and(|address| address.is_loopback());
    let is_local_name = || context.origin.parse().is_ok_and(|origin| Scope::of_url(&origin) == Scope::Loopback);
    headers.get(header::ORIGIN).is_some_and(|origin| *origin != context.origin) || (is_local_caller && !is_local_name())
}

async fn answer(context: &Context, message: &Value, headers: &HeaderMap) -> Option<(StatusCode, Value)> {
    let outcome = match envelope::open(message, headers) {
        Ok(call) => dispatch(context, call?).await,
        Err(fault) => Err(fault),
    };
    let id = Some(&message["id"]).filter(|id| id.is_string() || id.is_number()).unwrap_or(&Value::Null);
    Some(match outcome {
        Ok(result) => (StatusCode::OK, json_rpc::result(id, result)),
        Err(fault) => (fault.status, json_rpc::failure(id, fault.error)),
    })
}

async fn dispatch(context: &Context, Call { method, params, is_stateless }: Call<'_>) -> Result<Value, Fault> {
    let invalid = |message| Err(Fault::new(StatusCode::OK, INVALID_PARAMS, message));
    let identity = json!({
        "name": "doorman-scorecard",
        "title": "Doorman scorecard",
        "version": env!("CARGO_PKG_VERSION"),
        "websiteUrl": context.origin,
    });
    // Clients ask for all three lists, and the conformance suite requires an answer to each.
    let capabilities = json!({"tools": {}, "prompts": {}, "resources": {}});
    let mut result = match (method, is_stateless) {
        ("server/discover", true) => {
            json!({"supportedVersions": revisions(), "capabilities": capabilities, "instructions": INSTRUCTIONS})
        }
        ("initialize", false) => {
            let agreed = params["protocolVersion"]
                .as_str()
                .filter(|date| has_handshake(date))
                .unwrap_or(Revision::LAST_WITH_HANDSHAKE.date());
            json!({"protocolVersion": agreed, "capabilities": capabilities, "serverInfo": identity, "instructions": INSTRUCTIONS})
        }
        ("ping", false) => json!({}),
        _ if method.ends_with("/list") && !params["cursor"].is_null() => {
            return invalid("there is one page, so no cursor is valid");
        }
        ("tools/list", _) => json!({"tools": [tool::definition()]}),
        ("prompts/list", _) => json!({"prompts": []}),
        ("resources/list", _) => json!({"resources": []}),
        ("resources/templates/list", _) => json!({"resourceTemplates": []}),
        ("prompts/get" | "resources/read", _) => return invalid("there are no prompts or resources"),
        ("tools/call", _) if params["name"] == tool::NAME => tool::call(context, params).await,
        ("tools/call", _) => return invalid("the only tool is `grade`"),
        // An older client would take a 404 to mean that its session has ended.
        _ => {
            return Err(Fault::new(
                if is_stateless { StatusCode::NOT_FOUND } else { StatusCode::OK },
                METHOD_NOT_FOUND,
                "no such method",
            ));
        }
    };
    if is_stateless {
        result["resultType"] = "complete".into();
        result["_meta"][SERVER_INFO_KEY] = identity;
        if method != "tools/call" {
            (result["ttlMs"], result["cacheScope"]) = (CACHE_MILLIS.into(), "public".into());
        }
    }
    Ok(result)
}
