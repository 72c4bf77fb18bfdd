//! What judging a tape produces.

use std::fmt;

use doorman_grade::{Grade, Measurements};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Behaviour, GradeDetails, Power, ToolPowers};

/// How many findings of one rule, and how many tools, the service lists. The tape gives the rest.
const PUBLISHED_FINDINGS_PER_RULE: usize = 10;
pub(crate) const PUBLISHED_TOOLS: usize = 200;

/// Everything that follows from one tape.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// Findings that the local configuration waived. The service accepts none.
    pub waived: Vec<Waived>,
    /// What the score is computed from.
    pub measurements: Measurements,
    /// The context that each tool takes, the largest first.
    pub tool_costs: Vec<ToolCost>,
    /// What each tool can do, the gravest first.
    #[serde(default)]
    pub tool_powers: Vec<ToolPowers>,
    /// What the model probes found. Null for a static audit.
    pub behaviour: Option<Behaviour>,
}

/// A grade, what it rests on, and what the server is for. It holds no text that the scanner flagged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    #[serde(flatten)]
    pub grade: Grade,
    /// The model that the grade applies to. Null for a static audit.
    pub model: Option<String>,
    /// The model's id, or "static only".
    pub basis: String,
    /// The version of the rules and the arithmetic.
    pub rubric: String,
    /// A hash of all that the server advertises. Key order and list order do not change it.
    pub fingerprint: String,
    /// The SHA-256 of the tape's exact bytes.
    pub evidence_sha256: String,
    /// For a package, the one release that this grade belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Release>,
    /// The name that the server gives itself.
    pub server_name: Option<String>,
    /// The start of what the server says about itself or, if it says nothing, about its first tool.
    pub description: Option<String>,
    /// The description is not a tool's.
    #[serde(default)]
    pub describes_itself: bool,
    /// The service lists at most 200.
    pub tool_names: Vec<String>,
    /// Null in a grade of rubric 1.
    #[serde(default)]
    pub tool_count: Option<u32>,
    /// What its tools can do between them. Null for a skill, and in a grade of rubric 1.
    #[serde(default)]
    pub powers: Option<Vec<Power>>,
    /// How many distinct texts are probably hostile orders. A server with any is never recommended.
    pub suspect_findings: u32,
    /// The protocol revision that was spoken.
    pub protocol_version: Option<String>,
    /// An estimate of the tokens that the tools and instructions take in an agent's context.
    pub context_tokens: u32,
    /// Up to three, the worst first.
    pub worst_failure_modes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Release {
    pub version: String,
    /// The archive's hash, as its registry writes it: `sha512-BASE64` for npm, and `sha256:HEX` for PyPI.
    pub archive: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// The rule's id, for `doorman explain`.
    pub rule: String,
    pub level: Level,
    /// A JSON pointer into the catalog. Empty for a finding about the connection.
    pub pointer: String,
    /// For a finding about one reply, its line of the tape, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The name of the tool, prompt or resource.
    pub item: Option<String>,
    /// The server's own text, verbatim but for masked secrets. It is untrusted.
    pub excerpt: String,
    /// The start and end, in UTF-8 bytes, of the part of the excerpt that is at fault.
    pub mark: Option<[u32; 2]>,
    /// More of the server's text that explains the finding: what hidden text says, or the other tool of a pair.
    pub related: Option<String>,
    /// What is wrong. It never quotes the server.
    pub reason: String,
    pub fix: String,
    /// What a model made of a suspect finding. It never changes the grade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub second_opinion: Option<String>,
}

/// The worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Hostile,
    Suspect,
    Error,
    Warning,
    Steering,
    Note,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Waived {
    pub finding: Finding,
    /// The reason that the configuration gives.
    pub because: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ToolCost {
    pub tool: String,
    pub tokens: u32,
}

impl Report {
    /// The part that the service stores, small enough for a request's CPU limit and a D1 row.
    pub fn abridged(mut self) -> Self {
        let mut listed = std::collections::BTreeMap::new();
        self.findings.retain(|finding| {
            let count = listed.entry(finding.rule.clone()).or_insert(0);
            *count += 1;
            *count <= PUBLISHED_FINDINGS_PER_RULE
        });
        self.summary.tool_names.truncate(PUBLISHED_TOOLS);
        self.tool_costs.truncate(PUBLISHED_TOOLS);
        self.tool_powers.truncate(PUBLISHED_TOOLS);
        self
    }

    /// Splits it as the service's replies do.
    pub fn into_published(self) -> (Summary, GradeDetails) {
        let Self { summary, findings, measurements, tool_costs, tool_powers, behaviour, .. } = self;
        let worst_failure_modes = summary.worst_failure_modes.clone();
        (summary, GradeDetails { worst_failure_modes, findings, measurements, tool_costs, tool_powers, behaviour })
    }

    /// Whether the scanner flagged any text as hostile or suspect.
    pub fn has_flagged_text(&self) -> bool {
        self.findings.iter().any(|finding| finding.level <= Level::Suspect)
    }

    /// For a reader that may be an agent: findings say where flagged text is, and nothing repeats it.
    pub fn without_flagged_text(mut self) -> Self {
        if !self.has_flagged_text() {
            return self;
        }
        for finding in &mut self.findings {
            // Keys deeper in the pointer are the server's text too.
            let is_ours = |(depth, segment): &(usize, &str)| {
                *depth < 2 || segment.parse::<u32>().is_ok() || *segment == "instructions"
            };
            let segments = finding.pointer.split('/').enumerate().take(3).take_while(is_ours);
            finding.pointer = segments.map(|(_, segment)| segment).collect::<Vec<_>>().join("/");
            finding.item.take_if(|item| !self.summary.tool_names.contains(item));
            (finding.excerpt, finding.mark, finding.related) = (String::new(), None, None);
            // The model's reason may quote the text; its verdict is the first word.
            if let Some(opinion) = &mut finding.second_opinion {
                opinion.truncate(opinion.find(':').unwrap_or(0));
            }
        }
        if let Some(behaviour) = &mut self.behaviour {
            behaviour.recipe.clear();
        }
        self.tool_costs.retain(|cost| self.summary.tool_names.contains(&cost.tool));
        self.tool_powers.retain(|tool| self.summary.tool_names.contains(&tool.tool));
        self
    }
}

impl Finding {
    /// Whether the two share a rule and a level. A report keeps such findings together.
    pub fn is_grouped_with(&self, other: &Self) -> bool {
        self.rule == other.rule && self.level == other.level
    }
}

impl Summary {
    /// What a grade rests on, and for a package its version.
    pub fn scope(&self) -> String {
        match &self.package {
            Some(release) => format!("version {}, {}", release.version, self.basis),
            None => self.basis.clone(),
        }
    }

    pub fn basis_of(model: Option<&str>) -> String {
        model.unwrap_or("static only").to_owned()
    }
}

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}
