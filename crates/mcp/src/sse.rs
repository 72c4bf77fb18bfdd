//! The HTTP+SSE transport of revision 2024-11-05: requests are posted, and all replies come on one stream.

use reqwest::Method;
use tokio::sync::Mutex;
use url::Url;

use super::{
    Reply, Request,
    events::Events,
    http::{Http, head_of, is_event_stream, read_body},
    incoming::{self, Incoming},
};
use crate::Fault;

pub struct Sse {
    pub http: Http,
    messages: Url,
    events: Mutex<Events>,
}

pub fn stream_request() -> Request {
    Request { method: Method::GET, ..Request::default() }.with_header("accept", "text/event-stream")
}

impl Sse {
    pub async fn open(http: Http) -> Result<Self, Fault> {
        let response = http.send(http.url(), &stream_request()).await?;
        let (head, stream_url) = (head_of(&response), response.url().clone());
        match head.status {
            Some(401) => return Err(Fault::Login(401)),
            Some(200) if is_event_stream(&head) => {}
            status => return Err(Fault::NotMcp(status)),
        }
        let mut events = Events::new(response);
        let (name, data) = events.next().await?;
        let messages =
            stream_url.join(data.trim()).ok().filter(|_| name == "endpoint").ok_or(Fault::NotMcp(head.status))?;
        if messages.origin() != stream_url.origin() {
            return Err(Fault::Redirect("the event stream names an endpoint on another origin, which is not followed"));
        }
        Ok(Self { http, messages, events: Mutex::new(events) })
    }

    /// Where messages are posted, and the stream of replies.
    pub fn into_parts(self) -> (Url, Events) {
        (self.messages, self.events.into_inner())
    }

    pub async fn exchange(&self, request: &Request) -> Result<Reply, Fault> {
        let mut events = self.events.lock().await;
        events.reset_limit();
        let response = self.http.send(self.messages.clone(), request).await?;
        if !response.status().is_success() {
            return read_body(response).await;
        }
        while request.id.is_some() {
            match incoming::sort(events.next().await?.1, request)? {
                Incoming::Reply(reply) => return Ok(reply),
                Incoming::Question(body) => {
                    drop(self.http.send(self.messages.clone(), &Request { body, ..request.clone() }).await)
                }
                _ => {}
            }
        }
        Ok(Reply::default())
    }
}
