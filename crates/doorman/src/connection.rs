//! Reads `--header`, `--bearer-env` and `--env`. No message shows a value.

use doorman_process::Refusal;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};

use crate::arguments::Connection;

pub fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok())
}

pub fn header_lines(lines: &[String]) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for line in lines {
        let parsed = line.split_once(':').and_then(|(name, value)| header(name, value));
        let (name, value) = parsed.ok_or_else(|| Refusal::usage("--header takes `Name: value`, on one line"))?;
        headers.append(name, value);
    }
    Ok(headers)
}

pub fn headers(connection: &Connection) -> anyhow::Result<HeaderMap> {
    let mut headers = header_lines(&connection.headers)?;
    if let Some(name) = &connection.bearer_env {
        let token = std::env::var(name).ok().filter(|token| !token.trim().is_empty());
        let value = token.and_then(|token| HeaderValue::try_from(format!("Bearer {}", token.trim())).ok());
        let unusable = || {
            Refusal::usage("--bearer-env takes the name of an environment variable, and that one is not set to a token")
        };
        headers.insert(AUTHORIZATION, value.ok_or_else(unusable)?);
    }
    Ok(headers)
}

pub fn variables(settings: &[String]) -> anyhow::Result<Vec<(String, String)>> {
    settings.iter().map(|setting| variable(setting)).collect()
}

fn variable(setting: &str) -> anyhow::Result<(String, String)> {
    match setting.split_once('=') {
        Some(("", _)) => Err(Refusal::usage("--env takes NAME or NAME=VALUE")),
        Some((name, value)) => Ok((name.into(), value.into())),
        None => match std::env::var(setting) {
            Ok(value) => Ok((setting.into(), value)),
            Err(_) => Err(Refusal::usage(format!(
                "--env {}: that variable is not set",
                doorman_safety::secrets::mask(setting)
            ))),
        },
    }
}
