//! The operator's settings. Each is read when it is needed, so a bad one stops only what depends on it.

use doorman_api::{Depth, ErrorCode, ServerUrl};
use worker::{Env, js_sys};

use crate::error::{ApiError, Result};

const DEFAULT_LEASE_SECONDS: u32 = 60;

pub struct Config(pub Env);

impl Config {
    pub fn runner_token(&self) -> Option<String> {
        self.text("RUNNER_TOKEN")
    }

    /// The only model whose results are accepted.
    pub fn probe_model(&self) -> Option<String> {
        self.text("PROBE_MODEL")
    }

    pub fn allow_loopback(&self) -> bool {
        self.text("ALLOW_LOOPBACK").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn audit_depth(&self) -> Result<Depth> {
        match self.text("AUDIT_DEPTH").map(|depth| depth.to_ascii_lowercase()).as_deref() {
            None | Some("static") => Ok(Depth::Static),
            Some("full") if self.probe_model().is_some() => Ok(Depth::Full),
            Some(_) => Err(misconfigured("AUDIT_DEPTH must be `static`, or `full` with PROBE_MODEL set")),
        }
    }

    pub fn lease_seconds(&self) -> Result<u32> {
        let Some(text) = self.text("LEASE_SECONDS") else { return Ok(DEFAULT_LEASE_SECONDS) };
        let seconds = text.parse().ok().filter(|seconds| (1..=3600).contains(seconds));
        seconds.ok_or_else(|| misconfigured("LEASE_SECONDS must be a whole number from 1 to 3600"))
    }

    /// A setting that lists URLs, separated by commas or white space.
    pub fn urls(&self, name: &str) -> Result<Vec<ServerUrl>> {
        let list = self.text(name).unwrap_or_default();
        list.split(|c: char| c == ',' || c.is_whitespace())
            .filter(|url| !url.is_empty())
            .map(|url| ServerUrl::parse(url).map_err(|error| misconfigured(&format!("{name}: {error}"))))
            .collect()
    }

    /// `wrangler.toml` may give a number, a boolean or a list where the command line gives text.
    fn text(&self, name: &str) -> Option<String> {
        let value = js_sys::Reflect::get(&self.0, &name.into()).ok()?;
        let text = String::from(js_sys::Array::of1(&value).join(""));
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

fn misconfigured(message: &str) -> ApiError {
    ApiError::new(ErrorCode::Misconfigured, format!("the operator's settings are wrong: {message}"))
}
