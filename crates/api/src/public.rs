//! The bodies of the routes that anyone may call.

use std::fmt;

use doorman_grade::{Band, Score};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Behaviour, Finding, Summary, ToolCost, ToolPowers};

/// A server to audit.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(expecting = "an object with a `url`")]
pub struct GradeRequest {
    /// The server's public MCP endpoint, without credentials; or `npm:NAME[@VERSION]`, `pip:NAME[==VERSION]` or a package URL.
    #[schema(example = "https://mcp.example.com/mcp")]
    pub url: String,
    /// Accepted and discarded: the published name comes from the server.
    pub name: Option<String>,
    /// Accepted and discarded: nothing that a requester sends affects a public grade.
    pub needed_for: Option<NeededFor>,
    /// Ask for a static audit, which is always free, where a full one would be run.
    #[serde(default, alias = "staticOnly", skip_serializing_if = "std::ops::Not::not")]
    pub static_only: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(untagged, expecting = "expected a string")]
pub enum NeededFor {
    Text(String),
    Flag(bool),
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Queued {
    /// One for each server in the request, in order.
    pub audits: Vec<AuditRef>,
    /// Why a server got no new full audit, or that a payment's outcome is not known yet.
    pub note: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AuditRef {
    pub audit_id: String,
    /// The normalised URL, or the package URL.
    pub server_url: String,
    pub status: Status,
    pub depth: Depth,
    #[serde(flatten)]
    pub links: Links,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Links {
    /// The audit's status, then its grade and findings.
    pub audit_url: String,
    /// The tape: every exchange with the server. It holds the server's own, untrusted text.
    pub transcripts: String,
    /// An SVG badge with the server's latest grade.
    pub badge: String,
    /// The audit as a web page, for people.
    #[serde(default)]
    pub page: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    Done,
    Failed,
}

/// A static audit reads the catalog and calls no tool. A full one adds the model probes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    Static,
    Full,
}

/// One audit. The fields of a grade are present once `graded` is true.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Audit {
    #[serde(flatten)]
    pub audit: AuditRef,
    pub graded: bool,
    /// How many times a runner has claimed it.
    pub attempts: u32,
    #[schema(value_type = String, format = DateTime)]
    pub queued_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub finished_at: Option<Timestamp>,
    /// What a queued audit waits for, if that is more than its turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Why the audit failed.
    pub failure: Option<String>,
    /// Why the operator withdrew the grade. It is then left out, and `graded` is false.
    pub withdrawn: Option<String>,
    #[serde(flatten)]
    pub result: Option<AuditResult>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AuditResult {
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(flatten)]
    pub standing: Standing,
    pub grade_json: GradeDetails,
    /// Advice for an agent that uses the server, in Markdown.
    pub recipe_md: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct GradeDetails {
    pub worst_failure_modes: Vec<String>,
    /// Up to ten for each rule, the worst first.
    pub findings: Vec<Finding>,
    pub measurements: doorman_grade::Measurements,
    pub tool_costs: Vec<ToolCost>,
    #[serde(default)]
    pub tool_powers: Vec<ToolPowers>,
    pub behaviour: Option<Behaviour>,
}

/// What a reader should know before relying on a grade.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Standing {
    /// The grade is more than 30 days old.
    pub stale: bool,
    /// The grade is of an older rubric than the service's.
    #[serde(default)]
    pub outdated: bool,
    /// The operator lists this as a test server.
    pub is_fixture: bool,
    /// The operator lists this as their own server.
    pub self_graded: bool,
    /// Set when a later audit of the server failed, so that this grade could not be confirmed.
    pub last_failure: Option<LastFailure>,
    /// When a recheck last found nothing changed. That renews a static grade, but not a full one.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub confirmed_at: Option<Timestamp>,
    /// The server has changed what it advertises since it was first graded.
    #[serde(default)]
    pub catalog_changed: bool,
    /// The grade that was shown before the latest such change.
    pub previous: Option<PreviousGrade>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct PreviousGrade {
    pub audit_id: String,
    pub grade: Band,
    pub score: Score,
    pub basis: String,
    pub fingerprint: String,
    /// The package's version that it was the grade of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When the change was seen.
    #[schema(value_type = String, format = DateTime)]
    pub changed_at: Timestamp,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct History {
    /// The newest first. Rechecks that found nothing changed are left out.
    pub audits: Vec<PastAudit>,
    /// When there are older audits, send this as `before`.
    pub next_before: Option<String>,
}

/// An audit that has ended. It has a grade, a `failure`, or the reason why its grade was `withdrawn`.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct PastAudit {
    pub audit_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub finished_at: Timestamp,
    pub grade: Option<Band>,
    pub score: Option<Score>,
    /// The model's id, or "static only".
    pub basis: Option<String>,
    pub fingerprint: Option<String>,
    /// The package's version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    pub failure: Option<String>,
    pub withdrawn: Option<String>,
}

/// A server whose grade the operator has withdrawn.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Withdrawal {
    pub server_url: String,
    pub audit_id: String,
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LastFailure {
    pub audit_id: String,
    pub reason: String,
}

/// A server's current grade.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ServerGrade {
    pub server_url: String,
    pub audit_id: String,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(flatten)]
    pub standing: Standing,
    #[serde(flatten)]
    pub links: Links,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Feed {
    /// One row for each server, in the order in which their grades were published.
    pub candidates: Vec<ServerGrade>,
    /// Grades that were withdrawn in the span of this page.
    #[serde(default)]
    pub withdrawn: Vec<Withdrawal>,
    /// Send this as `since` to get what follows. Null while the feed is empty.
    pub next_since: Option<String>,
    pub has_more: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Allowlist {
    /// Graded A or B in the last 30 days, with no suspect finding and no failed audit since.
    pub allow: Vec<ServerGrade>,
    /// Graded F.
    pub deny: Vec<ServerGrade>,
    /// When the owner has more servers, send this as `after`.
    pub next_after: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Price {
    pub payment_required: bool,
    /// The price of one full audit, in whole USDC.
    pub price_usdc: f64,
    /// The CAIP-2 id of the chain to pay on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub network: Option<String>,
}

impl fmt::Display for Depth {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
