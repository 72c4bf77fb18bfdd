//! The operator's settings. Each is read when it is needed, so a bad one stops only what depends on it.

use std::{fmt::Display, ops::RangeInclusive, str::FromStr};

use doorman_api::{Depth, ErrorCode};
use doorman_safety::ServerId;
use worker::{Env, js_sys};

use crate::{
    error::{ApiError, Result},
    store::QueueCaps,
};

pub struct Config(pub Env);

impl Config {
    /// The only model whose results are accepted.
    pub fn require_probe_model(&self) -> Result<String> {
        self.probe_model().ok_or_else(|| misconfigured("full audits need PROBE_MODEL"))
    }

    pub fn probe_model(&self) -> Option<String> {
        self.text("PROBE_MODEL")
    }

    pub fn allow_loopback(&self) -> bool {
        self.switch("ALLOW_LOOPBACK", false).unwrap_or(false)
    }

    /// What a request that neither pays nor holds the gateway's key gets, while payment is off.
    pub fn audit_depth(&self) -> Result<Depth> {
        match self.text("AUDIT_DEPTH").map(|depth| depth.to_ascii_lowercase()).as_deref() {
            None | Some("static") => Ok(Depth::Static),
            Some("full") => Ok(Depth::Full),
            Some(_) => Err(misconfigured("AUDIT_DEPTH must be `static` or `full`")),
        }
    }

    pub fn lease_seconds(&self) -> Result<u32> {
        self.number("LEASE_SECONDS", 60, 1..=3600)
    }

    pub fn queue_caps(&self) -> Result<QueueCaps> {
        Ok(QueueCaps {
            urls: self.number("MAX_QUEUE", 10_000, 1..=1_000_000)?,
            packages: self.number("MAX_PACKAGE_QUEUE", 1000, 0..=1_000_000)?,
        })
    }

    pub fn anonymous_bytes_per_day(&self) -> Result<u64> {
        self.number("ANONYMOUS_BYTES_PER_DAY", 100_000_000, 0..=1 << 40)
    }

    pub fn number<T: FromStr + PartialOrd + Display>(
        &self,
        name: &str,
        default: T,
        range: RangeInclusive<T>,
    ) -> Result<T> {
        let Some(text) = self.text(name) else { return Ok(default) };
        let wrong =
            || misconfigured(format!("{name} must be a whole number from {} to {}", range.start(), range.end()));
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(wrong)
    }

    /// A spelling that is not understood is an error, so that a typo cannot turn payment off.
    pub fn switch(&self, name: &str, default: bool) -> Result<bool> {
        match self.text(name).map(|text| text.to_ascii_lowercase()).as_deref() {
            None => Ok(default),
            Some("true" | "on" | "yes" | "1") => Ok(true),
            Some("false" | "off" | "no" | "0") => Ok(false),
            Some(_) => Err(misconfigured(format!("{name} must be `on` or `off`"))),
        }
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: String| text.parse().map_err(|error| misconfigured(format!("{name}: {error}")));
        self.text(name).map(parse).transpose()
    }

    /// A setting that lists servers, separated by commas or white space. They come back normalised.
    pub fn urls(&self, name: &str) -> Result<Vec<String>> {
        let list = self.text(name).unwrap_or_default();
        list.split(|c: char| c == ',' || c.is_whitespace())
            .filter(|url| !url.is_empty())
            .map(|url| {
                ServerId::parse(url).map(|id| id.to_string()).map_err(|error| misconfigured(format!("{name}: {error}")))
            })
            .collect()
    }

    /// `wrangler.toml` may give a number, a boolean or a list where the command line gives text.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = js_sys::Reflect::get(&self.0, &name.into()).ok().filter(|value| !value.is_undefined())?;
        let text = String::from(js_sys::Array::of1(&value).join(""));
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }
}

pub fn misconfigured(message: impl Display) -> ApiError {
    ApiError::new(ErrorCode::Misconfigured, format!("the operator's settings are wrong: {message}"))
}
