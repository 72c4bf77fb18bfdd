//! OAuth logins: made in a `browser`, kept in a `store`, and refreshed once however many processes share them.

mod browser;
mod login;
mod store;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use doorman_audit::handshake::{self, login_challenge};
use doorman_mcp::{Endpoint, Target};
use doorman_tape::Tape;
use reqwest::header::AUTHORIZATION;
use url::Url;

use self::store::Store;
pub use self::{
    browser::{Client, log_in},
    login::{Ended, Login},
};

#[derive(Clone)]
pub struct Logins(PathBuf);

impl Logins {
    pub fn in_folder(doorman_folder: &Path) -> Self {
        Self(doorman_folder.join("logins"))
    }

    pub fn has(&self, server: &Url) -> bool {
        self.store(server).exists()
    }

    /// The kept login, refreshed first if it is about to expire or if `refused` carried its token.
    pub async fn current(&self, server: &Url, refused: Option<&Endpoint>) -> anyhow::Result<Option<Login>> {
        let store = self.store(server);
        let Some(seen) = store.read().await? else { return Ok(None) };
        if !seen.is_due() && !refused.is_some_and(|endpoint| seen.is_on(endpoint)) {
            return Ok(Some(seen));
        }
        // A refresh token may be good only once, so a caller that gives up must not cut this short.
        tokio::spawn(async move {
            let _lock = store.lock().await?;
            let Some(mut login) = store.read().await? else { return Ok(None) };
            if login == seen {
                let outcome = login.refresh().await;
                if login != seen {
                    store.write(&login).await?;
                }
                outcome?;
            }
            Ok(Some(login))
        })
        .await?
    }

    /// Logs in through the browser, for what the challenge asks and all that an earlier login had. Returns where it is kept.
    pub async fn log_in(
        &self,
        endpoint: &Endpoint,
        challenge: &str,
        client: &Client,
    ) -> anyhow::Result<(Login, String)> {
        let store = self.store(&endpoint.url);
        let earlier = store.read().await.ok().flatten();
        let login = browser::log_in_after(earlier.as_ref(), endpoint, challenge, client).await?;
        let _lock = store.lock().await?;
        let place = store.write(&login).await?;
        Ok((login, place))
    }

    /// The same, after asking the server what it wants. It is asked again with the token, which may show that it wants more.
    pub async fn log_in_ahead(&self, endpoint: &Endpoint, client: &Client) -> anyhow::Result<(Login, String)> {
        let (login, place) = match challenge_of(endpoint).await? {
            Some(challenge) => self.log_in(endpoint, &challenge, client).await?,
            None => self.log_in(endpoint, "", client).await.context("the server lists its tools with no login")?,
        };
        match challenge_of(&login.added_to(endpoint)?).await? {
            None => Ok((login, place)),
            Some(challenge) if login.lacks_scopes_of(&challenge) => self.log_in(endpoint, &challenge, client).await,
            Some(_) => anyhow::bail!("the server refuses the token that its own login gave"),
        }
    }

    /// False if there was none.
    pub async fn log_out(&self, server: &Url) -> anyhow::Result<bool> {
        let store = self.store(server);
        if !store.exists() {
            return Ok(false);
        }
        let _lock = store.lock().await?;
        store.remove().await.map(|()| true)
    }

    /// Audits the target with its kept login, if it has one and no token of its own. The target then has that token.
    pub async fn collect(&self, target: &mut Target, time_limit: Duration) -> Tape {
        let mut tape = None;
        for _ in 0..2 {
            let Target::Http(endpoint) = target else { break };
            if tape.is_none() && endpoint.headers.contains_key(AUTHORIZATION) {
                break;
            }
            let login = self.current(&endpoint.url, Some(endpoint)).await.ok().flatten();
            let Some(authorised) = login.and_then(|login| login.added_to(endpoint).ok()) else { break };
            *endpoint = authorised;
            if login_challenge(tape.insert(handshake::collect(target, time_limit).await)).is_none() {
                break;
            }
        }
        match tape {
            Some(tape) => tape,
            None => handshake::collect(target, time_limit).await,
        }
    }

    fn store(&self, server: &Url) -> Store {
        Store::of(server, &self.0)
    }
}

/// `None` if the server lists its tools.
async fn challenge_of(endpoint: &Endpoint) -> anyhow::Result<Option<String>> {
    let target = Target::Http(endpoint.clone());
    let mut client = handshake::Client::new(&target, handshake::DEFAULT_TIMEOUT);
    let outcome = client.read_catalog(&target).await.map(drop);
    let failure = outcome.as_ref().err().map(ToString::to_string);
    let tape = client.finish(outcome).await;
    failure.map(|failure| login_challenge(&tape).map(Into::into).context(failure)).transpose()
}
