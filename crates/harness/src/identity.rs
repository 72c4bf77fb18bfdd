//! What a server is, apart from its name.

use std::path::Path;

use doorman_safety::{ServerUrl, credentials::Credentials, secrets, secrets::is_secret_name};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

use crate::{Launch, Machine};

const SCRIPTS: [&str; 7] = [".js", ".mjs", ".cjs", ".ts", ".py", ".rb", ".sh"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// The URL or command, with secrets masked.
    pub label: String,
    /// Covers all that decides what runs or answers. Headers and variables that are named like secrets may change.
    pub sha256: String,
    /// The normalised URL, if that is all that is reached and it holds no credential.
    pub url: Option<String>,
}

impl Identity {
    pub fn of(launch: &Launch) -> Self {
        let urls: Vec<_> = launch.urls.iter().map(|url| Self::normal_url(url)).collect();
        let env: Vec<_> = launch.env.iter().filter(|(name, _)| !is_secret_name(name)).collect();
        let label = launch.url().map_or_else(|| command_label(launch), |_| url_label(&urls[0]));
        let is_only_a_url =
            urls.iter().all(|url| *url == urls[0]) && launch.words.is_empty() && launch.helpers.is_empty();
        Self {
            sha256: hash(&json!([urls, launch.words, launch.folder, env, launch.helpers])),
            url: launch
                .url()
                .filter(|_| is_only_a_url)
                .and_then(|url| ServerUrl::parse(url).ok())
                .map(|url| url.to_string()),
            label: secrets::mask_path_keys(&label),
        }
    }

    /// Names the file of a server's pinned catalog. The guard cannot see an entry, so it goes by its own arguments.
    pub fn pin_key(launch: &Launch, name: Option<&str>, machine: &Machine) -> String {
        // One command can be several servers: by its variables, which come with a name, or by the project's script.
        let is_script = |word: &String| {
            Path::new(word).is_relative()
                && (word.starts_with("./") || SCRIPTS.iter().any(|ending| word.ends_with(ending)))
        };
        let project =
            launch.words.iter().any(is_script).then(|| machine.repository().unwrap_or(&machine.root).to_string_lossy());
        hash(&json!([Self::of(launch).label, name.filter(|_| launch.url().is_none()), project]))[..16].into()
    }

    pub fn normal_url(text: &str) -> String {
        ServerUrl::parse(text).map_or_else(|_| text.into(), |url| url.to_string())
    }
}

fn hash(facts: &serde_json::Value) -> String {
    hex::encode(Sha256::digest(facts.to_string()))
}

fn url_label(text: &str) -> String {
    // A variable that is not set keeps it from parsing, and its parameters may still hold a key.
    Url::parse(text).map_or_else(
        |_| secrets::mask(text.split('?').next().unwrap_or_default()).into(),
        |url| secrets::mask_url(&url),
    )
}

fn command_label(launch: &Launch) -> String {
    let credentials = Credentials::of_command(&launch.words, launch.env.iter());
    let words = launch.words.iter().map(|word| match word.is_empty() || word.contains(char::is_whitespace) {
        true => format!("'{word}'"),
        false if word.starts_with("https://") || word.starts_with("http://") => url_label(word),
        false => word.clone(),
    });
    secrets::mask(&credentials.redact(&words.collect::<Vec<_>>().join(" "))).into()
}
