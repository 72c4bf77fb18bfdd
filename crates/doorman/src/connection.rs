//! The options for reaching a server. No message shows a value.

use std::path::PathBuf;

use clap::Args;
use doorman_audit::handshake::DEFAULT_TIMEOUT;
use doorman_login::Client;
use doorman_mcp::network::header;
use doorman_process::Refusal;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};

use crate::packages::PackageOptions;

#[derive(Args)]
#[command(next_help_heading = "Reaching a server")]
pub struct Connection {
    /// Send an HTTP header. May be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    /// Send the value of this environment variable as a bearer token
    #[arg(long, value_name = "VARIABLE")]
    pub bearer_env: Option<String>,
    /// If the server asks for a login, do it in the browser, for this audit alone. `doorman login` keeps one
    #[arg(long, conflicts_with = "bearer_env")]
    pub login: bool,
    /// Log in as this registered client, or with the metadata document at this HTTPS URL.
    /// A client's secret is read from DOORMAN_CLIENT_SECRET
    #[arg(long, value_name = "ID", requires = "login")]
    pub client_id: Option<String>,
    /// The loopback port of the login's redirect URI, http://127.0.0.1:PORT/callback [default: any free one]
    #[arg(long, value_name = "PORT", requires = "login")]
    pub callback_port: Option<u16>,
    /// Pass a variable to a stdio server, which otherwise gets only the likes of PATH and HOME. May be repeated
    #[arg(short, long, value_name = "NAME[=VALUE]")]
    pub env: Vec<String>,
    /// The file that declares a configured server, where several do
    #[arg(long)]
    pub file: Option<PathBuf>,
    /// How long one request may take. Reading the whole catalog may take three times that
    #[arg(long, value_name = "SECONDS", default_value_t = DEFAULT_TIMEOUT.as_secs(), value_parser = clap::value_parser!(u64).range(1..=3600))]
    pub timeout: u64,
    #[command(flatten)]
    pub packages: PackageOptions,
}

pub fn client_of(id: Option<String>, callback_port: Option<u16>) -> Client {
    let redirect = callback_port
        .filter(|port| *port != 0)
        .and_then(|port| format!("http://127.0.0.1:{port}/callback").parse().ok());
    Client { id, secret: std::env::var("DOORMAN_CLIENT_SECRET").ok(), redirect, scopes: Vec::new() }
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
