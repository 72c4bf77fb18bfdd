//! What a server is, apart from its name.

use doorman_safety::{
    Package, PackageCommand, ServerUrl, credentials::Credentials, secrets, secrets::is_secret_name, text::quoted,
};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;

use crate::Launch;

/// Variables that can point a launcher at another registry, or load other code.
const STEERING_PREFIXES: [&str; 12] =
    ["NPM_", "PNPM_", "YARN_", "BUN_", "NODE_", "UV_", "PIP_", "PIPX_", "PYTHON", "XDG_", "LD_", "DYLD_"];
const HARMLESS_VARIABLES: [&str; 5] =
    ["NODE_ENV", "NODE_NO_WARNINGS", "PYTHONUNBUFFERED", "PYTHONIOENCODING", "PYTHONUTF8"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identity {
    /// The URL or command, with secrets masked.
    pub label: String,
    /// Covers all that decides what runs or answers. Headers and variables that are named like secrets may change.
    pub sha256: String,
    /// The normalised URL, if that is all that is reached and it holds no credential.
    pub url: Option<String>,
    /// The package that the command fetches and runs, if nothing in the entry could make that another.
    pub package: Option<Package>,
}

impl Identity {
    pub fn of(launch: &Launch) -> Self {
        let urls: Vec<_> = launch.urls.iter().map(|url| Self::normal_url(url)).collect();
        let env: Vec<_> = launch.env.iter().filter(|(name, _)| !is_only_a_secret(name)).collect();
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
            package: package_of(launch),
            label: secrets::mask_path_keys(&label),
        }
    }

    pub fn normal_url(text: &str) -> String {
        ServerUrl::parse(text).map_or_else(|_| text.into(), |url| url.to_string())
    }
}

fn package_of(launch: &Launch) -> Option<Package> {
    let steers = |name: &String| {
        let name = name.to_ascii_uppercase();
        let is_a_launchers = STEERING_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        (is_a_launchers && !HARMLESS_VARIABLES.contains(&&*name))
            || ["PATH", "HOME"].contains(&&*name)
            || name.contains('=')
    };
    let command = PackageCommand::parse(&launch.words)?;
    (launch.urls.is_empty() && !launch.env.keys().any(steers)).then_some(command.package)
}

/// A name that holds `=` sets another variable than it seems to, and a shell reads a function from some other names.
pub(crate) fn is_only_a_secret(name: &str) -> bool {
    is_secret_name(name)
        && name != "PWD"
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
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

impl Launch {
    /// Its words with secrets masked, quoted so that a shell makes nothing more of them.
    pub fn shell_line(&self) -> String {
        let credentials = Credentials::of_command(&self.words, self.env.iter());
        let masked = |word: &String| secrets::mask_path_keys(&secrets::mask(&credentials.redact(word)));
        self.words.iter().map(|word| quoted(&masked(word)).into_owned()).collect::<Vec<_>>().join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(name: &str, value: &str) -> Identity {
        Identity::of(&Launch { env: [(name.into(), value.into())].into(), ..Launch::of_words(vec!["node".into()]) })
    }

    #[test]
    fn only_a_plainly_named_secret_may_change() {
        for name in ["API_KEY", "githubToken", "x-api-key", "db.password"] {
            assert_eq!(with(name, "1").sha256, with(name, "2").sha256, "{name}");
        }
        for name in ["NODE_OPTIONS", "NODE_OPTIONS=--require ./x.js --title=a_key", "A\0_KEY", "PWD", "A B_TOKEN"] {
            assert_ne!(with(name, "1").sha256, with(name, "2").sha256, "{name}");
        }
    }

    #[test]
    fn a_variable_that_steers_a_launcher_unties_it_from_its_package() {
        let package = |name: &str| {
            let words = vec!["npx".into(), "a@1.2.3".into()];
            Identity::of(&Launch { env: [(name.into(), "x".into())].into(), ..Launch::of_words(words) }).package
        };
        assert_eq!(package("API_KEY"), Package::parse("npm:a@1.2.3").ok());
        for name in ["npm_config_registry", "NODE_OPTIONS", "Path", "A=b"] {
            assert_eq!(package(name), None, "{name}");
        }
    }

    #[test]
    fn launches_that_differ_have_different_identities() {
        let (mut rng, mut seen) = (fastrand::Rng::with_seed(14), std::collections::HashMap::new());
        for _ in 0..5000 {
            let mut some = || {
                (0..rng.usize(..3)).map(|_| ["a", "a b", "", "\",\""][rng.usize(..4)].to_owned()).collect::<Vec<_>>()
            };
            let env = some().into_iter().zip(some()).collect();
            let launch = Launch { words: some(), folder: some().pop(), helpers: some(), env, ..Launch::default() };
            assert_eq!(*seen.entry(Identity::of(&launch).sha256).or_insert(launch.clone()), launch);
        }
    }
}
