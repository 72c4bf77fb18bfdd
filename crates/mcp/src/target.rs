//! What to audit.

use std::collections::BTreeMap;

use doorman_process::Command;
use doorman_safety::{credentials::Credentials, secrets};
use reqwest::header::HeaderMap;
use url::Url;

use crate::{
    Reach,
    network::{header, parse_http_url},
};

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

impl Endpoint {
    pub fn anonymous(url: Url, reach: Reach) -> Self {
        Self { url, headers: HeaderMap::new(), reach }
    }

    /// The errors show no value.
    pub fn with_headers(url: &str, headers: &BTreeMap<String, String>, reach: Reach) -> Result<Self, String> {
        let headers = headers.iter().map(|(name, value)| header(name, value)).collect::<Option<_>>();
        let headers = headers.ok_or("one of the server's headers cannot be sent over HTTP")?;
        Ok(Self { url: parse_http_url(url)?, headers, reach })
    }

    /// A queued URL is public already. One that the user named may have a key in its path.
    pub fn shown(&self, url: &Url) -> String {
        let masked = secrets::mask_url(url);
        if matches!(self.reach, Reach::Named) { secrets::mask_path_keys(&masked) } else { masked }
    }

    pub fn has_credentials(&self) -> bool {
        !secrets::in_url(&self.url).is_empty() || !self.credentials().is_empty()
    }

    fn credentials(&self) -> Credentials {
        let mut found = Credentials::default();
        found.add_named("", self.url.as_str());
        for (name, value) in &self.headers {
            found.add_named(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        found
    }
}

impl Target {
    /// The URL or command line, with secrets masked.
    pub fn label(&self) -> String {
        match self {
            Self::Http(endpoint) => endpoint.shown(&endpoint.url),
            Self::Stdio(command) => {
                secrets::mask_path_keys(&secrets::mask(&self.secrets().redact(&command.words.join(" "))))
            }
        }
    }

    pub fn secrets(&self) -> Credentials {
        match self {
            Self::Http(endpoint) => endpoint.credentials(),
            Self::Stdio(command) => {
                Credentials::of_command(&command.words, command.env.iter().map(|(name, value)| (name, value)))
            }
        }
    }
}
