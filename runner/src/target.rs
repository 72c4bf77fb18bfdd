//! What to audit.

use doorman_api::secrets;
use reqwest::header::HeaderMap;
use url::Url;

use crate::{network::Reach, redaction::Secrets};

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
        !secrets::in_url(&self.url).is_empty() || !Secrets::of_endpoint(self).is_empty()
    }
}

impl Target {
    /// The URL or command line, with secrets masked.
    pub fn label(&self) -> String {
        match self {
            Self::Http(endpoint) => secrets::mask_url(&endpoint.url),
            Self::Stdio(command) => secrets::mask(&self.secrets().redact(&command.words.join(" "))).into_owned(),
        }
    }

    pub(crate) fn secrets(&self) -> Secrets {
        match self {
            Self::Http(endpoint) => Secrets::of_endpoint(endpoint),
            Self::Stdio(command) => Secrets::of_command(command),
        }
    }
}
