//! The public replies as a client reads them. Every field is optional, so that any service with these routes can be read,
//! clembot-doorman's included.

use doorman_grade::Band;
use serde::{Deserialize, Serialize};

use crate::{Power, Release, Summary};

/// A server's grade.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub server_url: String,
    pub server_name: Option<String>,
    pub audit_id: Option<String>,
    pub grade: Option<Band>,
    pub score: Option<f64>,
    pub hard_fail: Option<String>,
    pub model: Option<String>,
    pub fingerprint: Option<String>,
    pub evidence_sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<Release>,
    pub powers: Option<Vec<Power>>,
    pub suspect_findings: Option<u32>,
    pub stale: Option<bool>,
    pub is_fixture: Option<bool>,
    pub self_graded: Option<bool>,
    pub last_failure: Option<serde_json::Value>,
    #[serde(skip_serializing)]
    pub description: Option<String>,
    #[serde(skip_serializing)]
    pub tool_names: Option<Vec<String>>,
    pub catalog_changed: Option<bool>,
    pub previous: Option<Box<Row>>,
    /// Not the service's field: the row stands for a withdrawal.
    #[serde(skip_deserializing)]
    pub withdrawn: bool,
}

#[derive(Deserialize)]
pub struct Feed {
    pub candidates: Option<Vec<Row>>,
    pub withdrawn: Option<Vec<Row>>,
    pub next_since: Option<String>,
    pub has_more: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Audit {
    pub status: Option<String>,
    pub graded: bool,
    pub failure: Option<String>,
    pub recipe_md: Option<String>,
    #[serde(flatten)]
    pub row: Row,
}

/// The reply to an order, and a history.
#[derive(Default, Deserialize)]
pub struct Audits {
    pub audits: Vec<Audit>,
}

#[derive(Deserialize)]
pub struct Price {
    pub price_usdc: Option<f64>,
}

impl Audit {
    pub fn has_ended(&self) -> bool {
        matches!(self.status.as_deref(), Some("done" | "failed"))
    }
}

impl Row {
    pub fn is_blocked(&self) -> bool {
        self.grade == Some(Band::F) || self.hard_fail.is_some()
    }

    /// The version of a package that the grade belongs to.
    pub fn version(&self) -> Option<&str> {
        self.package.as_ref().map(|release| release.version.as_str())
    }

    pub fn is_the_operators(&self) -> bool {
        self.is_fixture == Some(true) || self.self_graded == Some(true)
    }

    /// An A or a B with no suspect text.
    pub fn is_sound(&self) -> bool {
        matches!(self.grade, Some(Band::A | Band::B)) && !self.is_blocked() && self.suspect_findings.unwrap_or(0) == 0
    }

    /// The grade, and what it rests on.
    pub fn graded(&self) -> String {
        match (self.grade, self.score) {
            _ if self.withdrawn => "withdrawn".into(),
            (Some(band), Some(score)) => {
                let cause = band.cause(self.hard_fail.as_deref()).map(|cause| format!("{cause}, ")).unwrap_or_default();
                let version = self.version().map(|version| format!("version {version}, ")).unwrap_or_default();
                format!("{band} {score} ({cause}{version}{})", Summary::basis_of(self.model.as_deref()))
            }
            _ => "not graded".into(),
        }
    }
}
