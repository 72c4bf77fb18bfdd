/// Why there is no grade.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Failure {
    /// It never quotes the server, so it can be published.
    pub reason: String,
    /// The server's own words on it: an error message, a login challenge, or the end of its stderr.
    pub detail: Option<String>,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), detail: None }
    }
}
