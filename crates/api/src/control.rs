//! The bodies of the routes that only runners call.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{Depth, Report, report::PUBLISHED_TOOLS};

/// A quarter of D1's row limit, and little enough to hash within the free plan's CPU time.
pub const MAX_CHUNK_BYTES: usize = 512 * 1024;
/// Serving a tape takes one query for each chunk, and the free plan allows 50 a request.
pub const MAX_CHUNKS: u32 = 48;
/// A result is stored in one D1 row.
pub const MAX_RESULT_BYTES: usize = 1536 * 1024;
/// Beyond those that the report lists.
const MOST_SEARCHED_TOOLS: usize = 3000;
/// A restore takes one query for each row.
pub const MOST_RESTORED_ROWS: usize = 40;
/// How often an audit is claimed before it fails, so that one which kills runners cannot circulate for ever.
pub const MAX_ATTEMPTS: u32 = 3;

/// What a runner can take on.
#[derive(Debug, Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Capacity {
    /// How many audits to claim: 1 by default, and at most 64.
    pub limit: Option<u32>,
    /// How many of those places are only for audits that are bought, or whose requester has none running.
    pub spare: Option<u32>,
    /// The runner's model. Full audits go only to a runner that names the operator's.
    pub model: Option<String>,
    /// The runner's rubric. One whose results would be refused gets no audits.
    pub rubric: Option<String>,
    /// How many of them may be packages: none by default.
    pub packages: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Claims {
    pub audits: Vec<Claim>,
    /// What the runner's operator should know of the service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Readiness {
    pub is_ready: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Pause {
    #[serde(flatten)]
    pub lease: Lease,
    pub seconds: u32,
}

/// An audit that is now this runner's, until the lease expires.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Claim {
    pub audit_id: String,
    pub server_url: String,
    pub depth: Depth,
    /// Proves the claim in every later request about this audit.
    pub lease: String,
    pub lease_seconds: u32,
    /// For a recheck of a package: if this is still its latest version, the outcome is `unchanged`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graded_version: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Lease {
    pub audit_id: String,
    pub lease: String,
}

/// The end of an audit. Its tape must have been uploaded first.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Submission {
    pub audit_id: String,
    pub lease: String,
    /// The SHA-256 of the uploaded tape. Only a failure may come without one.
    pub evidence_sha256: Option<String>,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Graded {
        report: Box<Report>,
        recipe_md: String,
        /// For a package: this is the version that its registry gives by default.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_latest: bool,
        /// Those that the report has no room for. They are only searched.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        more_tool_names: Vec<String>,
    },
    /// The package's latest version is the one that is graded, so nothing was installed.
    Unchanged { version: String },
    Failed {
        reason: String,
        /// The runner or its model failed, not the server. An audit that was bought is then run again.
        #[serde(default)]
        our_fault: bool,
    },
}

impl Outcome {
    /// With as much of the report as the service stores.
    pub fn graded(report: Report, recipe_md: String, is_latest: bool) -> Self {
        let more = report.summary.tool_names.iter().skip(PUBLISHED_TOOLS).take(MOST_SEARCHED_TOOLS);
        Self::Graded {
            more_tool_names: more.cloned().collect(),
            report: report.abridged().into(),
            recipe_md,
            is_latest,
        }
    }
}

/// Rows of one table of the database, in a backup.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Rows {
    /// The last migration of the database that they came from.
    pub schema: u32,
    pub table: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<serde_json::Value>>,
    /// Send this as `after` to get what follows. Null at the end of the backup.
    pub next_after: Option<String>,
}

/// The operator takes a server's grade off the service.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Withdraw {
    pub server_url: String,
    /// It is published.
    pub reason: String,
}

/// Cuts a tape into chunks that are each valid text.
pub fn chunks(mut tape: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (chunk, rest) = tape.split_at(tape.floor_char_boundary(MAX_CHUNK_BYTES));
        tape = rest;
        (!chunk.is_empty()).then_some(chunk)
    })
}
