//! Streamable HTTP, and the plain requests that the legacy transport and the login checks are made of.

use std::sync::{Arc, Mutex};

use doorman_safety::{address::is_secure, text::shorten};
use doorman_tape::{MAX_MESSAGE_BYTES, one_line};
use reqwest::{
    Client, Method, Response,
    cookie::{CookieStore, Jar},
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use url::Url;

use super::{
    KEPT_TEXT_BYTES, Reply, Request,
    events::Events,
    incoming::{self, Incoming},
    to_text,
};
use crate::{Endpoint, Fault, Fence, network::read_limited, pace, session::METHOD_HEADER, sse::stream_request};

pub const SESSION_HEADER: &str = "mcp-session-id";
const KEPT_HEADERS: [&str; 3] = ["content-type", "www-authenticate", SESSION_HEADER];
const MAX_REDIRECTS: usize = 5;
const MOST_FAILED_RESUMES: u32 = 2;

pub struct Http {
    pub endpoint: Endpoint,
    verifies_certificates: bool,
    client: Client,
    fence: Fence,
    /// A balancer may know a session by them.
    cookies: Arc<Jar>,
    /// Where redirects have led.
    current: Mutex<Url>,
}

impl Http {
    pub fn new(endpoint: Endpoint, verifies_certificates: bool) -> Result<Self, Fault> {
        Self::within(Fence::new(endpoint.reach, &endpoint.url), endpoint, verifies_certificates)
    }

    /// Another endpoint that this server led to, which may reach no further than the server may.
    pub fn beside(&self, endpoint: Endpoint) -> Result<Self, Fault> {
        Self::within(self.fence.clone(), endpoint, true)
    }

    fn within(fence: Fence, endpoint: Endpoint, verifies_certificates: bool) -> Result<Self, Fault> {
        if !is_secure(&endpoint.url) && endpoint.has_credentials() {
            return Err(Fault::CredentialsInTheClear);
        }
        let client = fence.client(&endpoint.url, verifies_certificates)?;
        Ok(Self {
            client,
            fence,
            cookies: Arc::default(),
            verifies_certificates,
            current: Mutex::new(endpoint.url.clone()),
            endpoint,
        })
    }

    pub fn url(&self) -> Url {
        self.current.lock().expect("nothing panics while holding it").clone()
    }

    /// The same endpoint on a connection of its own.
    pub fn reconnect(&self) -> Result<Self, Fault> {
        self.with_endpoint(self.endpoint.clone())
    }

    /// The same server with other headers, such as a login's.
    pub fn with_endpoint(&self, endpoint: Endpoint) -> Result<Self, Fault> {
        let fresh = Self::within(self.fence.clone(), endpoint, self.verifies_certificates)?;
        Ok(Self { current: Mutex::new(self.url()), cookies: self.cookies.clone(), ..fresh })
    }

    pub fn permits(&self, url: &Url) -> bool {
        self.fence.permits(url)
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
            let (name, data) = self.next_event(&mut events, request).await?;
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

    /// The next event of the stream that answers `request`. A server may close a stream whose events have ids, and
    /// expects to be asked for the rest.
    pub async fn next_event(&self, events: &mut Events, request: &Request) -> Result<(String, String), Fault> {
        // The stateless lifecycle has no resuming.
        let can_resume = !request.headers.contains_key(METHOD_HEADER);
        let mut failures = 0;
        loop {
            let outcome = events.next().await;
            let (Err(Fault::Closed), Some(last_id), true) = (&outcome, &events.last_id, can_resume) else {
                return outcome;
            };
            let mut again = stream_request().with_header("last-event-id", last_id);
            again.headers.extend(request.headers.clone().into_iter().filter(|(name, _)| name.starts_with("mcp-")));
            again.headers.extend(events.session_id.clone().map(|id| (SESSION_HEADER.into(), id)));
            tokio::time::sleep(events.retry_after).await;
            match self.send(self.url(), &Request { is_anonymous: request.is_anonymous, ..again }).await {
                Ok(response) if response.status().is_success() && is_event_stream(&head_of(&response)) => {
                    failures = 0;
                    events.go_on_with(response);
                }
                Ok(response) if !response.status().is_server_error() => return outcome,
                _ if failures == MOST_FAILED_RESUMES => return outcome,
                _ => failures += 1,
            }
        }
    }

    /// Sends a request, checking each redirect before it is followed.
    pub async fn send(&self, mut url: Url, request: &Request) -> Result<Response, Fault> {
        for _ in 0..=MAX_REDIRECTS {
            if !self.permits(&url) {
                return Err(Fault::NotPublic);
            }
            let response = self.send_in_turn(&url, request).await?;
            if !request.is_anonymous {
                self.cookies.set_cookies(&mut response.headers().get_all(header::SET_COOKIE).iter(), &url);
            }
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

    async fn send_in_turn(&self, url: &Url, request: &Request) -> Result<Response, Fault> {
        let mut is_a_repeat = false;
        loop {
            pace::turn().await?;
            let builder = self.client.request(request.method.clone(), url.clone()).headers(self.headers(url, request));
            let builder = if request.method == Method::POST { builder.body(request.body.clone()) } else { builder };
            let response = builder.send().await?;
            if !pace::must_repeat(&response, is_a_repeat) {
                return Ok(response);
            }
            is_a_repeat = true;
        }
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
        // A cookie may stand for a login.
        if let Some(kept) = self.cookies.cookies(url).filter(|_| !request.is_anonymous) {
            let own = headers.get(header::COOKIE).map(|own| [own.as_bytes(), b"; ", kept.as_bytes()].concat());
            headers.insert(header::COOKIE, own.and_then(|both| HeaderValue::from_bytes(&both).ok()).unwrap_or(kept));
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
