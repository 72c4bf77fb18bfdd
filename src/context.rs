//! What every handler needs: the store, the settings, the time, and the address that links should use.

use axum::{extract::FromRequestParts, http::request::Parts};
use doorman_api::{Links, ServerUrl};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use worker::Env;

use crate::{
    config::Config,
    error::{ApiError, Result},
    store::{Micros, Store},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Context {
    pub store: Store,
    pub config: Config,
    pub now: Micros,
    origin: String,
}

impl Context {
    pub fn links(&self, audit_id: &str, server_url: &str) -> Links {
        let audit_url = format!("{}/grade/{audit_id}", self.origin);
        Links {
            transcripts: format!("{audit_url}/transcripts"),
            badge: format!("{}/badge/{}.svg", self.origin, utf8_percent_encode(server_url, RESERVED)),
            audit_url,
        }
    }

    pub fn auditable_url(&self, text: &str) -> Result<ServerUrl> {
        Ok(ServerUrl::parse(text)?.require_public(self.config.allow_loopback())?)
    }
}

impl<S: Sync> FromRequestParts<S> for Context {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let env = parts.extensions.get::<Env>().ok_or_else(|| ApiError::internal("no environment"))?;
        let (scheme, host) = (parts.uri.scheme_str().unwrap_or("https"), parts.uri.authority());
        Ok(Self {
            store: Store::new(env.d1("DB")?),
            config: Config(env.clone()),
            now: Micros::from_millis(worker::Date::now().as_millis()),
            origin: format!("{scheme}://{}", host.map_or("", |host| host.as_str())),
        })
    }
}
