//! A guarded server's login. A browser is opened only for a call, and never while a harness waits for a start.

use doorman_harness::Machine;
use doorman_login::{Client, Ended, Logins};
use doorman_mcp::{Endpoint, relay::Challenge};
use doorman_safety::text::{printable, quoted};
use reqwest::header::AUTHORIZATION;

use crate::traffic::say;

pub struct Login {
    logins: Logins,
    /// What a person gives `doorman login`.
    handle: String,
}

impl Login {
    /// Gives the endpoint its kept token. `None` if it has one of its own.
    pub async fn of(endpoint: Option<&mut Endpoint>, name: Option<&str>, machine: &Machine) -> Option<Self> {
        let endpoint = endpoint.filter(|endpoint| !endpoint.headers.contains_key(AUTHORIZATION))?;
        let logins = Logins::in_folder(&machine.doorman_folder());
        match logins
            .current(&endpoint.url, None)
            .await
            .and_then(|login| login.map(|login| login.added_to(endpoint)).transpose())
        {
            Ok(Some(authorised)) => *endpoint = authorised,
            Ok(None) => {}
            Err(error) => say(&printable(&format!("cannot use the kept login: {error:#}"))),
        }
        Some(Self { logins, handle: quoted(name.unwrap_or(&endpoint.shown(&endpoint.url))).into() })
    }

    pub async fn answer(&self, endpoint: &Endpoint, challenge: &Challenge) -> Option<Result<Endpoint, String>> {
        let outcome = self.next_token(endpoint, challenge).await.transpose()?;
        Some(outcome.map_err(|error| {
            let why = format!(
                "{}. The user can log in with: doorman login {}",
                printable(&format!("{error:#}")),
                self.handle
            );
            say(&why);
            why
        }))
    }

    async fn next_token(&self, endpoint: &Endpoint, challenge: &Challenge) -> anyhow::Result<Option<Endpoint>> {
        let may_refresh = !challenge.is_for_scope && challenge.earlier == 0;
        let kept = self.logins.current(&endpoint.url, may_refresh.then_some(endpoint)).await;
        match &kept {
            // It is refreshed, or another process has logged in since.
            Ok(Some(login)) if !login.is_on(endpoint) => return login.added_to(endpoint).map(Some),
            // The user was asked for these scopes already.
            Ok(Some(login)) if challenge.is_for_scope && !login.lacks_scopes_of(&challenge.header) => return Ok(None),
            _ => {}
        }
        let has_had_a_login = challenge.earlier > usize::from(challenge.is_for_scope);
        let may_mend_itself = kept.as_ref().is_err_and(|error| !error.is::<Ended>());
        if !challenge.is_in_use || has_had_a_login || may_mend_itself {
            kept?;
            anyhow::bail!("it needs a login");
        }
        self.logins.log_in(endpoint, &challenge.header, &Client::default()).await?.0.added_to(endpoint).map(Some)
    }
}
