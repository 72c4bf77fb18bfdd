//! The `grade` tool.

use doorman_api::{Audit, ErrorCode};
use doorman_safety::ServerId;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::report;
use crate::{
    context::Context,
    error::{ApiError, Result, no_such_audit},
    extract,
    order::{Order, Placed, Wanted},
    payment::Offer,
    views::Views,
};

pub const NAME: &str = "grade";
/// For this long a failed audit is the answer, so that an agent which asks again learns of it, and does not pay twice.
const FAILURE_SECONDS: u32 = 3600;

#[derive(Serialize, Deserialize)]
struct Arguments {
    url: String,
    audit_id: Option<String>,
    refresh: Option<bool>,
    static_only: Option<bool>,
}

pub fn definition() -> Value {
    let property = |kind: &str, description: &str| json!({"type": kind, "description": description});
    json!({
        "name": NAME,
        "title": "Grade an MCP server",
        "description": "Returns the grade of a public MCP server, from A to F, with its worst faults and a recipe for \
            using it. Use it before loading a server that is not yet trusted. If the server has no grade, this queues an audit and returns its id at once, with no score; a \
            later call with that audit_id gives the result. Reading a grade is free. Queueing a full audit may ask for an x402 payment.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "url": property("string", "The server's MCP endpoint, such as https://mcp.example.com/mcp, without credentials; or its package, such as npm:name, npm:name@1.2.3 or pip:name."),
                "needed_for": property("string", "What the server is wanted for. It is discarded, and changes no grade."),
                "audit_id": property("string", "An id from an earlier call, to get that audit and not the current grade."),
                "refresh": property("boolean", "Queue an audit even if the server has a grade."),
                "static_only": property("boolean", "Queue a static audit, which is always free, and not a full one."),
            },
            "required": ["url"],
        },
        "annotations": {"readOnlyHint": false, "destructiveHint": false, "idempotentHint": true, "openWorldHint": true},
    })
}

/// There is no output schema, since x402 puts its challenge where the structured output goes.
pub async fn call(context: &Context, params: &Value) -> Value {
    grade(context, params).await.unwrap_or_else(|ApiError { detail, retry_after }| {
        let wait = retry_after.map(|seconds| format!("; try again in {seconds} seconds")).unwrap_or_default();
        result(detail.message.clone() + &wait, json!({"error": detail, "retry_after": retry_after}), true)
    })
}

async fn grade(context: &Context, params: &Value) -> Result<Value> {
    let arguments: Arguments = extract::json(&params.get("arguments").unwrap_or(&json!({})).to_string())?;
    let url = ServerId::parse(&arguments.url).map_err(|error| ApiError::from(error).at("url"))?;
    let offer = params["_meta"].get("x402/payment").map(|payment| Offer::from_json(payment, &arguments));
    if let Some(id) = &arguments.audit_id {
        let audit = Some(audit(context, id).await?).filter(|audit| is_of(audit, &url));
        return Ok(described(
            &audit.ok_or_else(|| ApiError::new(ErrorCode::NotFound, "that audit is of another server"))?,
            None,
        ));
    }
    if arguments.refresh != Some(true)
        && offer.is_none()
        && let Some(id) = known_audit(context, &url).await?
    {
        return Ok(described(&audit(context, &id).await?, None));
    }
    let wanted = Wanted::new(context.auditable_url(&arguments.url)?, arguments.static_only == Some(true));
    let order = Order { servers: vec![wanted], owner: "anonymous", resource: format!("mcp://tool/{NAME}"), offer };
    let (mut result, receipt) = match order.place(context).await? {
        Placed::Queued(queued, receipt) => {
            let id = &queued.audits.first().ok_or_else(no_such_audit)?.audit_id;
            (described(&audit(context, id).await?, queued.note.as_deref()), receipt)
        }
        Placed::Unpaid(challenge, receipt) => (result(json!(challenge).to_string(), json!(challenge), true), receipt),
    };
    if let Some(receipt) = receipt {
        result["_meta"]["x402/payment-response"] = json!(receipt);
    }
    Ok(result)
}

/// An audit of a package's latest version is one of that version too.
fn is_of(audit: &Audit, wanted: &ServerId) -> bool {
    let Ok(audited) = ServerId::parse(&audit.audit.server_url) else { return false };
    let release = audit.result.as_ref().and_then(|result| crate::views::release_of(&audited, &result.summary));
    audited == *wanted || wanted.package().zip(release).is_some_and(|(wanted, release)| wanted.admits(&release))
}

/// The audit whose grade is shown, else one that is open, else one that failed lately.
async fn known_audit(context: &Context, url: &ServerId) -> Result<Option<String>> {
    let survey = context.store.survey(&[url]).await?.pop().unwrap_or_default();
    if let Some(id) = survey.audit_id.filter(|_| survey.withdrawn.is_none()).or(survey.open_full).or(survey.open_static)
    {
        return Ok(Some(id));
    }
    let latest = context.store.latest_audit(url).await?;
    // With no grade shown, the latest audit has failed or been withdrawn.
    let stands = |failure: &Option<String>, at| failure.is_none() || context.now < at;
    Ok(latest
        .filter(|past| stands(&past.failure, past.finished_at.plus_seconds(FAILURE_SECONDS)))
        .map(|past| past.audit_id))
}

async fn audit(context: &Context, id: &str) -> Result<Audit> {
    Views::new(context)?.audit(context.store.audit(id).await?.ok_or_else(no_such_audit)?, false)
}

/// Clients show an agent either the text or the structure, so each is whole.
fn described(audit: &Audit, note: Option<&str>) -> Value {
    let (report, mut structured) = (report::markdown(audit, note), json!(audit));
    structured.as_object_mut().map(|fields| fields.shift_remove("grade_json"));
    (structured["report_md"], structured["note"]) = (report.as_str().into(), note.into());
    let recipe = audit.result.as_ref().map_or("", |result| &result.recipe_md);
    result(format!("{report}\n{recipe}"), structured, false)
}

fn result(text: String, structured: Value, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "structuredContent": structured, "isError": is_error})
}
