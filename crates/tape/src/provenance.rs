//! What a tape says of the package that was audited.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    pub version: String,
    /// The archive's hash, as its registry writes it: `sha512-BASE64` for npm, and `sha256:HEX` for PyPI.
    pub archive: String,
    /// The version of Node or Python.
    pub runtime: String,
    /// What its registry says, if it is deprecated or yanked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<String>,
    /// The code that an ordinary install would run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub install_scripts: Vec<InstallScript>,
    /// They were needed, and so were run in the sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub scripts_ran: bool,
    /// Limits on dependencies whose latest versions it does not start with, such as `name<2` or `--before=2026-05-01`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<String>,
    pub sandbox: String,
    pub start: Start,
}

impl Provenance {
    /// What an update can change, for better or worse, beside the catalog.
    pub fn facts(&self) -> serde_json::Value {
        let scripts: Vec<_> = self
            .install_scripts
            .iter()
            .map(|found| match &found.dependency {
                Some(name) => format!("{name}: {}", found.script),
                None => found.script.clone(),
            })
            .collect();
        serde_json::json!({"install_scripts": scripts, "deprecated": self.deprecated})
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct InstallScript {
    /// `None` for the package's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dependency: Option<String>,
    pub script: String,
}

/// One way to start a package.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub program: String,
    pub arguments: Vec<String>,
    /// Made-up values. On a tape the user's own variables are here too, masked.
    pub variables: BTreeMap<String, String>,
    /// It writes beside its own code, so it gets a copy to write in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own_copy: bool,
    /// The user chose some of this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_hinted: bool,
}
