use std::{error::Error, io, time::Duration};

use doorman_tape::{MAX_RECORDED_BYTES, json::JsonError};

/// Why an exchange or an audit stopped. The messages are published, so none quotes the server.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the server did not answer within {} s", .0.as_secs_f32())]
    Timeout(Duration),
    #[error("the catalog was not read within {} s", .0.as_secs_f32())]
    Deadline(Duration),
    #[error("the server sent more than {} MiB for one request", .0 >> 20)]
    MessageTooLarge(usize),
    #[error("the catalog is larger than {} MiB", MAX_RECORDED_BYTES >> 20)]
    CatalogTooLarge,
    #[error("the server's reply is refused: {0}")]
    Json(#[from] JsonError),
    #[error("`{0}` repeats a cursor or a page, so the list never ends")]
    CursorLoop(&'static str),
    #[error("`{0}` did not give a second connection the whole list")]
    BreaksOff(&'static str),
    #[error("`{0}` has more than {1} pages")]
    TooManyPages(&'static str, usize),
    #[error("the server closed the connection without answering")]
    Closed,
    #[error("the server exited or closed its output without answering")]
    Exited,
    #[error("the command could not be started: {}", doorman_safety::plain::in_plain_words(.0))]
    Start(io::Error),
    #[error("the server could not be reached: {0}")]
    Unreachable(String),
    #[error("the server's certificate does not verify")]
    Certificate,
    #[error("the address is not public, so it was not contacted")]
    NotPublic,
    #[error("{0}")]
    Redirect(&'static str),
    #[error("credentials are not sent over plain HTTP, except to loopback")]
    CredentialsInTheClear,
    #[error("the server is behind a login, or refuses this client (HTTP {0})")]
    Login(u16),
    /// Only the relay gives this, and only to the server's own client.
    #[error("the server answered HTTP {0}: {1}")]
    Refused(u16, String),
    #[error("the server limits requests, and asked for longer or more pauses than an audit waits")]
    Busy,
    #[error("the server refused every revision of the protocol")]
    Handshake,
    #[error("the address does not speak MCP{}", .0.map(|status| format!(" (HTTP {status})")).unwrap_or_default())]
    NotMcp(Option<u16>),
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        // `io::Error` leaves what it wraps out of the chain of sources.
        let causes = std::iter::successors(Some(&error as &(dyn Error + 'static)), |&cause| {
            match cause.downcast_ref::<io::Error>() {
                Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
                None => cause.source(),
            }
        });
        match causes.last() {
            Some(cause) if matches!(cause.downcast_ref(), Some(rustls::Error::InvalidCertificate(_))) => {
                Self::Certificate
            }
            Some(cause) if matches!(cause.downcast_ref(), Some(Self::NotPublic)) => Self::NotPublic,
            Some(cause) if !cause.is::<reqwest::Error>() => Self::Unreachable(cause.to_string()),
            // reqwest's own message would show the URL, which may hold a key.
            _ => Self::Unreachable(error.without_url().to_string()),
        }
    }
}
