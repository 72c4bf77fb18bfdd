//! What every handler needs: the store, the settings, the time, the caller, and the address that links should use.

use axum::{extract::FromRequestParts, http::request::Parts};
use doorman_api::Links;
use doorman_safety::ServerId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use worker::Env;

use crate::{
    caller::Caller,
    config::Config,
    error::{ApiError, Result},
    store::{Micros, Store},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Context {
    pub store: Store,
    pub config: Config,
    pub now: Micros,
    pub caller: Caller,
    pub origin: String,
}

impl Context {
    /// For the cron job, which has no caller and makes no links.
    pub fn new(env: Env) -> Result<Self> {
        let store = Store::new(env.d1("DB")?);
        Ok(Self { store, config: Config(env), now: Micros::now(), caller: Caller::default(), origin: String::new() })
    }

    pub fn links(&self, audit_id: &str, server_url: &str) -> Links {
        let audit_url = format!("{}/grade/{audit_id}", self.origin);
        Links {
            transcripts: format!("{audit_url}/transcripts"),
            badge: format!("{}/badge/{}.svg", self.origin, encoded(server_url)),
            page: format!("{}/audit/{audit_id}", self.origin),
            audit_url,
        }
    }

    /// An address that leads to the page of whichever audit is current.
    pub fn server_page(&self, server_url: &str) -> String {
        format!("{}/server?url={}", self.origin, encoded(server_url))
    }

    pub fn auditable_url(&self, text: &str) -> Result<ServerId> {
        Ok(ServerId::parse(text)?.require_public(self.config.allow_loopback())?)
    }
}

pub fn encoded(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

impl<S: Sync> FromRequestParts<S> for Context {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let env = parts.extensions.remove::<Env>().ok_or_else(|| ApiError::internal("no environment"))?;
        let (scheme, host) = (parts.uri.scheme_str().unwrap_or("https"), parts.uri.authority());
        Ok(Self {
            caller: Caller::of(&parts.headers),
            origin: format!("{scheme}://{}", host.map_or("", |host| host.as_str())),
            ..Self::new(env)?
        })
    }
}
