//! One login, and its refresh. Its token goes only to its server, and its refresh token only to its issuer.

use std::time::Duration;

use anyhow::{Context, bail};
use doorman_mcp::{Endpoint, network};
use doorman_safety::{address::is_secure, text::shorten};
use jiff::Timestamp;
use reqwest::{header::AUTHORIZATION, redirect::Policy};
use rmcp::transport::auth::WWWAuthenticateParams;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::Client;

const TIME_TO_REFRESH: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: usize = 1 << 20;
const MOST_SECONDS_EARLY: f64 = 30.0;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Login {
    pub(crate) server: Url,
    pub(crate) issuer: Issuer,
    /// As the issuer knows us.
    pub(crate) client: Client,
    /// The user named that client, and we did not register it.
    pub(crate) is_named_client: bool,
    /// As it was asked for. A refresh must spell it the same.
    pub(crate) resource: Option<String>,
    /// Those that were asked for.
    pub(crate) scopes: Vec<String>,
    pub(crate) tokens: Tokens,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Issuer {
    pub name: Option<String>,
    pub token_endpoint: Url,
    /// It wants a client's secret in the form, and not in a header.
    pub takes_secret_in_form: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    access: String,
    refresh: Option<String>,
    due: Option<Timestamp>,
    /// A refresh failed, and none is tried before this.
    paused_until: Option<Timestamp>,
}

/// Only a new login helps.
#[derive(Debug, thiserror::Error)]
#[error("the login has ended")]
pub struct Ended;

impl Tokens {
    /// From a token endpoint's reply.
    pub fn of(reply: &Value) -> anyhow::Result<Self> {
        let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let seconds = reply["expires_in"].as_f64().or_else(|| text("expires_in")?.parse().ok());
        let early = seconds.map(|seconds| seconds - (seconds / 10.0).min(MOST_SECONDS_EARLY));
        let lifetime =
            early.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).filter(|time| !time.is_zero());
        Ok(Self {
            access: text("access_token").context("the issuer sent no token")?,
            paused_until: None,
            refresh: text("refresh_token"),
            due: lifetime.and_then(|lifetime| Timestamp::now().checked_add(lifetime).ok()),
        })
    }
}

impl Login {
    pub fn added_to(&self, endpoint: &Endpoint) -> anyhow::Result<Endpoint> {
        let mut endpoint = endpoint.clone();
        endpoint.headers.insert(AUTHORIZATION, self.header().try_into()?);
        Ok(endpoint)
    }

    pub fn is_on(&self, endpoint: &Endpoint) -> bool {
        endpoint.headers.get(AUTHORIZATION).is_some_and(|sent| *sent == self.header())
    }

    /// Whether the challenge asks for a scope that this login never asked for.
    pub fn lacks_scopes_of(&self, challenge: &str) -> bool {
        scopes_in(challenge, &self.server).iter().any(|scope| !self.scopes.contains(scope))
    }

    pub fn can_be_refreshed(&self) -> bool {
        self.tokens.refresh.is_some()
    }

    pub(crate) fn is_due(&self) -> bool {
        self.can_be_refreshed() && self.tokens.due.is_some_and(|due| due <= Timestamp::now())
    }

    /// A failure is noted in the login, so that the others who share it do not each wait for the same one.
    pub(crate) async fn refresh(&mut self) -> anyhow::Result<()> {
        let is_paused = self.tokens.paused_until.is_some_and(|until| Timestamp::now() < until);
        anyhow::ensure!(!is_paused, "the login's issuer failed a moment ago");
        self.ask_for_tokens().await.inspect_err(|error| {
            if error.is::<Ended>() {
                self.tokens.refresh = None;
            } else {
                self.tokens.paused_until = Some(Timestamp::now() + TIME_TO_REFRESH);
            }
        })
    }

    async fn ask_for_tokens(&mut self) -> anyhow::Result<()> {
        let (token, url) = (self.tokens.refresh.clone().ok_or(Ended)?, &self.issuer.token_endpoint);
        anyhow::ensure!(is_secure(url), "a login is refreshed only over HTTPS");
        let id = self.client.id.as_deref().unwrap_or_default();
        let mut form = vec![("grant_type", "refresh_token"), ("refresh_token", &token)];
        form.extend(self.resource.as_deref().map(|resource| ("resource", resource)));
        let client = network::client_for(url).redirect(Policy::none()).timeout(TIME_TO_REFRESH).build()?;
        let mut request = client.post(url.clone()).header("accept", "application/json");
        match &self.client.secret {
            Some(secret) if self.issuer.takes_secret_in_form => {
                form.extend([("client_id", id), ("client_secret", secret)])
            }
            Some(secret) => {
                let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(id), Some(encoded(secret)));
            }
            None => form.push(("client_id", id)),
        }
        let response = request.form(&form).send().await.context("cannot reach the login's issuer")?;
        let status = response.status();
        let reply: Value =
            serde_json::from_slice(&network::read_limited(response, MAX_REPLY_BYTES).await?).unwrap_or_default();
        if matches!(reply["error"].as_str(), Some("invalid_grant" | "invalid_client")) {
            bail!(Ended);
        }
        anyhow::ensure!(
            status.is_success(),
            "the login's issuer answered HTTP {status} {}",
            shorten(reply["error"].as_str().unwrap_or_default(), 60)
        );
        self.tokens = Tokens::of(&reply)?;
        self.tokens.refresh.get_or_insert(token);
        Ok(())
    }

    fn header(&self) -> String {
        format!("Bearer {}", self.tokens.access)
    }
}

pub(crate) fn scopes_in(challenge: &str, server: &Url) -> Vec<String> {
    let scopes = WWWAuthenticateParams::parse(challenge, server).scope.unwrap_or_default();
    scopes.split_whitespace().map(Into::into).collect()
}
