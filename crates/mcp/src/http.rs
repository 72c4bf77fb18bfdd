//! Streamable HTTP, and the plain requests that the legacy transport and the login checks are made of.

use std::sync::Mutex;

use doorman_safety::{address::is_secure, text::shorten};
use doorman_tape::{MAX_MESSAGE_BYTES, one_line};
use reqwest::{
    Client, Method, Response,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use url::Url;

use super::{
    KEPT_TEXT_BYTES, Reply, Request,
    events::Events,
    incoming::{self, Incoming},
    to_text,
};
use crate::{Endpoint, Fault, network::read_limited};

pub const SESSION_HEADER: &str = "mcp-session-id";
const KEPT_HEADERS: [&str; 3] = ["content-type", "www-authenticate", SESSION_HEADER];
const MAX_REDIRECTS: usize = 5;

pub struct Http {
    pub endpoint: Endpoint,
    verifies_certificates: bool,
    client: Client,
    /// Where redirects have led.
    current: Mutex<Url>,
}

impl Http {
    pub fn new(endpoint: Endpoint, verifies_certificates: bool) -> Result<Self, Fault> {
        if !is_secure(&endpoint.url) && endpoint.has_credentials() {
            return Err(Fault::CredentialsInTheClear);
        }
        let client = endpoint.reach.client(&endpoint.url, verifies_certificates)?;
        Ok(Self { client, verifies_certificates, current: Mutex::new(endpoint.url.clone()), endpoint })
    }

    pub fn url(&self) -> Url {
        self.current.lock().expect("nothing panics while holding it").clone()
    }

    /// The same endpoint on a connection of its own.
    pub fn reconnect(&self) -> Result<Self, Fault> {
        Ok(Self { current: Mutex::new(self.url()), ..Self::new(self.endpoint.clone(), self.verifies_certificates)? })
    }

    pub async fn exchange(&self, request: &Request) -> Result<Reply, Fault> {
        let response = self.send(self.url(), request).await?;
        // A check that is redirected to a login page must not move the endpoint.
        if request.id.is_some() && !request.is_anonymous && response.status().is_success() {
            self.current.lock().expect("nothing panics while holding it").clone_from(response.url());
        }
        let head = head_of(&response);
        if !is_event_stream(&head) {
            return read_body(response).await;
        }
        if request.method != Method::POST || (request.id.is_none() && !request.accepts_anonymous_error) {
            return Ok(head);
        }
        let (mut events, awaited) =
            (Events::new(response), Request { accepts_anonymous_error: true, ..request.clone() });
        loop {
            let (name, data) = events.next().await?;
            if name == "endpoint" {
                return Ok(head);
            }
            match incoming::sort(data, &awaited)? {
                Incoming::Reply(reply) => return Ok(Reply { message: reply.message, ..head }),
                Incoming::Question(body) => drop(self.send(self.url(), &Request { body, ..request.clone() }).await),
                _ => {}
            }
        }
    }

    /// Sends a request, checking each redirect before it is followed.
    pub async fn send(&self, mut url: Url, request: &Request) -> Result<Response, Fault> {
        for _ in 0..=MAX_REDIRECTS {
            if !self.endpoint.reach.permits(&self.endpoint.url, &url) {
                return Err(Fault::NotPublic);
            }
            let builder = self.client.request(request.method.clone(), url.clone()).headers(self.headers(&url, request));
            let response = if request.method == Method::POST { builder.body(request.body.clone()) } else { builder }
                .send()
                .await?;
            let location =
                response.headers().get(header::LOCATION).and_then(|location| url.join(location.to_str().ok()?).ok());
            let Some(next) = location.filter(|_| response.status().is_redirection()) else { return Ok(response) };
            match (url.scheme(), next.scheme()) {
                ("http", "https") => {
                    return Err(Fault::Redirect("this address redirects to HTTPS; grade the https:// address instead"));
                }
                ("https", "http") => {
                    return Err(Fault::Redirect("this address redirects to plain HTTP, which is not followed"));
                }
                _ => url = next,
            }
        }
        Err(Fault::Redirect("this address redirects more than five times"))
    }

    fn headers(&self, url: &Url, request: &Request) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if request.method == Method::POST {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        headers.insert(header::ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        if !request.is_anonymous && self.verifies_certificates && url.origin() == self.endpoint.url.origin() {
            headers.extend(self.endpoint.headers.clone());
        }
        let valid = request
            .headers
            .iter()
            .filter_map(|(name, value)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok()));
        for (name, value) in valid {
            headers.insert(name, value);
        }
        headers
    }
}

pub fn head_of(response: &Response) -> Reply {
    let header = |name: &str| {
        let values: Vec<_> = response.headers().get_all(name).iter().filter_map(|value| value.to_str().ok()).collect();
        (!values.is_empty()).then(|| (name.to_owned(), values.join(", ")))
    };
    Reply {
        status: Some(response.status().as_u16()),
        headers: KEPT_HEADERS.into_iter().filter_map(header).collect(),
        ..Reply::default()
    }
}

pub fn is_event_stream(head: &Reply) -> bool {
    head.headers.get("content-type").is_some_and(|value| value.to_ascii_lowercase().starts_with("text/event-stream"))
}

pub async fn read_body(response: Response) -> Result<Reply, Fault> {
    let head = head_of(&response);
    let text = to_text(read_limited(response, MAX_MESSAGE_BYTES).await?);
    let start = Some(shorten(text.trim(), KEPT_TEXT_BYTES).into_owned()).filter(|start| !start.is_empty());
    Ok(match one_line(text) {
        Ok(message) => Reply { message: Some(message), ..head },
        Err(_) => Reply { text: start, ..head },
    })
}
