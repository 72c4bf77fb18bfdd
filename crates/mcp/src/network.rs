//! HTTP clients, and reading their replies.

use std::time::Duration;

use backon::ExponentialBuilder;
use doorman_safety::address::Scope;
use reqwest::{
    Client, ClientBuilder, Response,
    header::{HeaderName, HeaderValue},
};
use url::Url;

use crate::{Fault, authorities};

/// Reads an address that a user typed.
pub fn parse_http_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("the URL must start with https:// or http://".into()),
        Err(cause) => Err(format!("not a URL ({cause}); it must start with https:// or http://")),
    }
}

/// A client for one URL's scheme and host, which the user chose. It also trusts the authorities that Node.js is told to.
pub fn client_for(url: &Url) -> ClientBuilder {
    let named = std::env::var_os("NODE_EXTRA_CA_CERTS").filter(|_| url.scheme() == "https");
    // Node.js too goes on without a file that it cannot read.
    match named.and_then(|path| authorities::trusting(path.as_ref())) {
        Some(tls) => plain_client_for(url).tls_backend_preconfigured(tls),
        None => plain_client_for(url),
    }
}

pub(crate) fn plain_client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder().user_agent(concat!("doorman/", env!("CARGO_PKG_VERSION")));
    // Loading the system's roots takes longer than a whole audit on loopback.
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    if Scope::of_url(url) == Scope::Loopback { builder.no_proxy() } else { builder }
}

pub async fn read_limited(mut response: Response, limit: usize) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| Fault::Closed)? {
        if body.len() + chunk.len() > limit {
            return Err(Fault::MessageTooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub fn header(name: &str, value: &str) -> Option<(HeaderName, HeaderValue)> {
    HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok())
}

/// The waits between this many tries of a request: about half a second, and then doubling, with jitter.
pub fn backoff(tries: usize) -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(400)).with_jitter().with_max_times(tries - 1)
}

/// The URL with these segments added to its path, each escaped.
pub fn below(base: &Url, path: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path);
    }
    url
}
