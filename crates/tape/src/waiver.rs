use serde::{Deserialize, Serialize};

/// A local decision to accept a finding. It is kept on the tape, so that the grade can still be re-derived.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub rule: String,
    /// Only findings about the tool, prompt or resource with this name.
    pub item: Option<String>,
    pub reason: String,
    /// Without this, a finding that is a hard fail stands.
    pub lifts_hard_fail: bool,
}

impl Waiver {
    pub fn names(&self, rule: &str, item: Option<&str>) -> bool {
        self.rule == rule && (self.item.is_none() || self.item.as_deref() == item)
    }

    pub fn covers(&self, rule: &str, item: Option<&str>, is_hard_fail: bool) -> bool {
        self.names(rule, item) && (self.lifts_hard_fail || !is_hard_fail)
    }
}
