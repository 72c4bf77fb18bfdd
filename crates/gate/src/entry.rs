//! One entry of a trust list. Every spelling, clembot-doorman's included, becomes this as the list is read.

use std::{fmt, path::PathBuf};

use doorman_harness::{Identity, Launch};
use doorman_safety::Members;
use serde::Serialize;
use serde_json::Value;

use crate::{Approval, Terms};

/// The decision of an allow with conditions. A release that knows no conditions lets nothing in by it.
pub(crate) const LIMIT: &str = "limit";

#[derive(Debug, Clone, Default)]
pub struct Entry {
    pub key: String,
    /// One name can be allowed at several targets, and the later entries then have another key.
    pub name: String,
    /// `None` if it says neither, which lets nothing in.
    pub effect: Option<Effect>,
    pub terms: Terms,
    pub binding: Binding,
    pub grounds: Grounds,
    pub approval: Approval,
    pub declared_in: Option<PathBuf>,
    /// The masked target, for people. It decides nothing.
    pub(crate) label: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Allow,
    Deny,
}

/// What an entry is about, beside its name.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub enum Binding {
    /// Whatever has the name, as in clembot-doorman's lists.
    #[default]
    Name,
    /// A server that no file declares, by where the harness says that it comes from.
    Source(String),
    Url(String),
    Target {
        sha256: String,
        url: Option<String>,
        project: Option<PathBuf>,
    },
    /// It was meant to be bound, to something that cannot be read.
    Unreadable,
}

/// Why it was written.
#[derive(Debug, Clone, Default)]
pub struct Grounds {
    pub audit: Audit,
    /// It rests on that audit, and not on somebody's say-so.
    pub is_graded: bool,
    pub why: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Audit {
    pub grade: Option<String>,
    pub score: Option<f64>,
    pub audit_id: Option<String>,
    pub model: Option<String>,
    pub hard_fail: Option<String>,
    pub evidence_sha256: Option<String>,
    pub fingerprint: Option<String>,
    /// The package's version that was graded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Entry {
    pub(crate) fn of_value(key: String, fields: &Value, is_in_denylist: bool) -> Self {
        Self::read(key, &Members::parse(&fields.to_string()).unwrap_or_default(), is_in_denylist)
    }

    /// Fields that it does not know stay in the file, and mean nothing.
    pub(crate) fn read(key: String, fields: &Members<'_>, is_in_denylist: bool) -> Self {
        let (mut entry, mut is_unreadable) = (Self::default(), false);
        let [mut name, mut decision, mut basis, mut identity, mut url, mut source, mut project, mut file] =
            Default::default();
        let [mut server, mut tool] = Default::default();
        let audit = &mut entry.grounds.audit;
        for (field, value) in fields.iter() {
            let (field, value) = (field.to_ascii_lowercase(), value.get());
            let (slot, binds): (&mut Option<String>, _) = match field.as_str() {
                "identity" => (&mut identity, true),
                "url" => (&mut url, true),
                "source" => (&mut source, true),
                "project" => (&mut project, true),
                "server" => (&mut server, false),
                "tool" => (&mut tool, false),
                "name" => (&mut name, false),
                "decision" => (&mut decision, false),
                "basis" => (&mut basis, false),
                "declared_in" => (&mut file, false),
                "target" => (&mut entry.label, false),
                "why" => (&mut entry.grounds.why, false),
                "grade" => (&mut audit.grade, false),
                "audit_id" => (&mut audit.audit_id, false),
                "model" => (&mut audit.model, false),
                "hard_fail" => (&mut audit.hard_fail, false),
                "evidence_sha256" => (&mut audit.evidence_sha256, false),
                "fingerprint" => (&mut audit.fingerprint, false),
                "version" => (&mut audit.version, false),
                "score" => {
                    audit.score = value.parse().ok();
                    continue;
                }
                switch => {
                    // Each only tightens, so a slip leaves it on.
                    let is_off = ["false", "null", "0", "\"false\"", "\"no\"", "\"\""];
                    let is_on = || !is_off.contains(&value.to_lowercase().as_str());
                    match switch {
                        "read_only" | "read-only" | "readonly" => entry.terms.read_only = is_on(),
                        "ask" => entry.terms.ask = is_on(),
                        "withhold" => entry.terms.withhold = is_on(),
                        _ => {}
                    }
                    continue;
                }
            };
            match serde_json::from_str::<Option<String>>(value) {
                Ok(Some(text)) if !text.is_empty() => *slot = Some(text),
                Ok(_) => {}
                Err(_) => is_unreadable |= binds,
            }
        }
        entry.grounds.is_graded =
            audit.audit_id.is_some() && audit.grade.is_some() && basis.as_deref() != Some("operator");
        entry.effect = match decision.as_deref().map(str::trim) {
            _ if is_in_denylist => Some(Effect::Deny),
            Some(word) if word.eq_ignore_ascii_case("deny") => Some(Effect::Deny),
            Some(word) if word.eq_ignore_ascii_case("allow") => Some(Effect::Allow),
            Some(word) if word.eq_ignore_ascii_case(LIMIT) && entry.terms != Terms::default() => Some(Effect::Allow),
            _ => None,
        };
        // An old list may have the URL for its key.
        let url = url.or_else(|| key.contains("://").then(|| key.clone()));
        entry.binding = match (identity, url, source) {
            _ if is_unreadable && entry.effect != Some(Effect::Deny) => Binding::Unreadable,
            (Some(sha256), url, _) => Binding::Target { sha256, url, project: project.map(Into::into) },
            (None, Some(url), _) => Binding::Url(url),
            (None, None, Some(source)) => Binding::Source(source),
            (None, None, None) => Binding::Name,
        };
        entry.name = name.filter(|_| key.contains('#')).unwrap_or_else(|| key.clone());
        // On any other entry, these two are somebody's notes.
        if let (Some(server), Some(tool), true) = (server, tool, key.starts_with("mcp__")) {
            (entry.name, entry.terms.tool) = (server, Some(tool));
        } else if let Some((server, Some(tool))) = named_by(&key)
            && entry.denies()
            && (basis, &entry.binding) == (None, &Binding::Name)
        {
            // It was written by hand, and means what the same words mean to `doorman deny`.
            (entry.name, entry.terms.tool) = (server.into(), Some(tool.into()));
        }
        Self { key, declared_in: file.map(Into::into), ..entry }
    }

    pub fn denies(&self) -> bool {
        self.effect == Some(Effect::Deny)
    }

    /// It would let a server in, once a person has approved it.
    pub fn awaits_approval(&self) -> bool {
        self.effect == Some(Effect::Allow) && self.approval != Approval::Given
    }

    /// What it is bound to, for people.
    pub fn target(&self) -> Option<String> {
        match (&self.label, &self.binding) {
            // The label is its writer's word, and must not hide that any target would do.
            (_, Binding::Name) => None,
            (_, Binding::Unreadable) => Some("(a target that cannot be read)".into()),
            (_, Binding::Source(source)) => Some(format!("(source: {source})")),
            (Some(label), Binding::Target { .. }) => Some(label.clone()),
            (_, binding) => {
                Some(binding.url().map_or("(a target's hash)".into(), |url| Identity::of(&Launch::of_url(url)).label))
            }
        }
    }
}

/// The server, and any tool, that a key such as `mcp__files__write_*` names.
pub(crate) fn named_by(key: &str) -> Option<(&str, Option<&str>)> {
    let rest = key.strip_prefix("mcp__")?;
    Some(rest.split_once("__").map_or((rest, None), |(server, tool)| (server, Some(tool))))
}

impl Binding {
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Url(url) | Self::Target { url: Some(url), .. } => Some(url),
            _ => None,
        }
    }

    pub fn project(&self) -> Option<&PathBuf> {
        if let Self::Target { project, .. } = self { project.as_ref() } else { None }
    }

    pub fn has_identity(&self, identity: &Identity) -> bool {
        matches!(self, Self::Target { sha256, .. } if *sha256 == identity.sha256)
    }

    pub fn has_url(&self, identity: &Identity) -> bool {
        self.url()
            .zip(identity.url.as_ref())
            .is_some_and(|(listed, url)| listed == url || Identity::normal_url(listed) == *url)
    }
}

impl Grounds {
    pub fn of_operator(why: Option<String>) -> Self {
        Self { why, ..Self::default() }
    }

    pub fn of_audit(audit: Audit) -> Self {
        Self { audit, is_graded: true, why: None }
    }
}

impl fmt::Display for Grounds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Audit { grade: Some(grade), score, model, version, .. }, true) = (&self.audit, self.is_graded) else {
            return formatter.write_str("not graded");
        };
        let version = version.as_ref().map(|version| format!("version {version}, ")).unwrap_or_default();
        write!(
            formatter,
            "graded {grade} {} ({version}{})",
            score.unwrap_or_default(),
            model.as_deref().unwrap_or("static only")
        )
    }
}
