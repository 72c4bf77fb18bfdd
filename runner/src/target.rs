//! What to audit, and which parts of that are secret.

use doorman_api::secrets::{self, MASK};
use reqwest::header::HeaderMap;
use url::Url;

use crate::network::Reach;

/// A shorter value would match ordinary text.
const SHORTEST_SECRET: usize = 6;

#[derive(Clone)]
pub enum Target {
    Http(Endpoint),
    Stdio(Command),
}

#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    /// Sent to this URL's origin and nowhere else.
    pub headers: HeaderMap,
    pub reach: Reach,
}

#[derive(Clone)]
pub struct Command {
    /// The program, then its arguments.
    pub words: Vec<String>,
    /// Added to the minimal environment.
    pub env: Vec<(String, String)>,
}

impl Endpoint {
    pub fn anonymous(url: Url, reach: Reach) -> Self {
        Self { url, headers: HeaderMap::new(), reach }
    }

    pub(crate) fn has_credentials(&self) -> bool {
        self.url.password().is_some() || self.header_values().any(|(name, value)| is_credential(name, value))
    }

    pub(crate) fn header_values(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().filter_map(|(name, value)| Some((name.as_str(), str::from_utf8(value.as_bytes()).ok()?)))
    }
}

impl Target {
    /// The URL or command line, with secrets masked.
    pub fn label(&self) -> String {
        match self {
            Self::Http(endpoint) => secrets::mask_url(&endpoint.url),
            Self::Stdio(command) => {
                let line =
                    self.secrets().iter().fold(command.words.join(" "), |line, secret| line.replace(secret, MASK));
                secrets::mask(&line).into_owned()
            }
        }
    }

    /// What the server is given and may echo. None of it may reach the tape. The longest comes first.
    pub(crate) fn secrets(&self) -> Vec<String> {
        let mut found = Vec::new();
        match self {
            Self::Http(endpoint) => {
                found.extend(secrets::in_url(&endpoint.url).into_iter().map(str::to_owned));
                endpoint.header_values().for_each(|(name, value)| add_secrets(name, value, &mut found));
            }
            Self::Stdio(Command { words, env }) => {
                env.iter().for_each(|(name, value)| add_secrets(name, value, &mut found));
                for pair in words.windows(2) {
                    let flag =
                        if pair[0].starts_with('-') && !pair[1].starts_with('-') { pair[0].as_str() } else { "" };
                    let named = pair[1].split_once(['=', ':']).filter(|(name, _)| secrets::is_secret_name(name));
                    let (name, value) = named.unwrap_or((flag, &pair[1]));
                    // An argument that only looks random is more often a package or a path than a key.
                    if secrets::is_secret_name(name) || value.contains("://") {
                        add_secrets(name, value.trim(), &mut found);
                    }
                }
            }
        }
        found.retain(|secret| secret.len() >= SHORTEST_SECRET);
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        found
    }
}

fn add_secrets(name: &str, value: &str, found: &mut Vec<String>) {
    if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
        found.extend(secrets::in_url(&url).into_iter().map(str::to_owned));
        found.extend(secrets::is_secret_name(name).then(|| value.to_owned()));
    } else if is_credential(name, value) {
        // A server may echo only the token of `Bearer TOKEN`, or the value of one cookie.
        let parts = value.split(';').filter_map(|part| part.trim().split_once([' ', '='])).map(|(_, token)| token);
        found.extend(parts.chain([value]).map(str::to_owned));
    }
}

fn is_credential(name: &str, value: &str) -> bool {
    let looks_random = value.len() >= 16
        && !value.starts_with(['/', '.', '~'])
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic());
    secrets::is_secret_name(name) || name.eq_ignore_ascii_case("cookie") || looks_random
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_shown_without_its_secrets() {
        let words =
            "npx pkg@2026.8.31-beta --token hunter22 --api-key=opensesame --dir /srv postgres://me:swordfish@db/x";
        let command = Command { words: words.split(' ').map(Into::into).collect(), env: Vec::new() };
        assert_eq!(
            Target::Stdio(command).label(),
            "npx pkg@2026.8.31-beta --token [redacted] --api-key=[redacted] --dir /srv postgres://me:[redacted]@db/x"
        );
    }
}
