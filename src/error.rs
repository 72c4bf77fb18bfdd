use std::fmt::Display;

use axum::{
    Json,
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use doorman_api::{ErrorBody, ErrorCode, ErrorDetail};
use doorman_safety::{IdError, UrlError};

pub type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub struct ApiError {
    pub detail: ErrorDetail,
    pub retry_after: Option<u32>,
}

impl ApiError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { detail: ErrorDetail { code, message: message.into() }, retry_after: None }
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after: Some(seconds), ..self }
    }

    pub fn status(&self) -> StatusCode {
        StatusCode::from_u16(self.detail.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    /// The headers that go with the status, whatever the body is.
    pub fn headers(&self) -> HeaderMap {
        let challenge = (header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        let wait = self.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into()));
        wait.into_iter().chain((self.status() == StatusCode::UNAUTHORIZED).then_some(challenge)).collect()
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidRequest, message)
    }

    /// The cause goes to the operator's log, not to the caller.
    pub fn internal(cause: impl Display) -> Self {
        worker::console_error!("{cause}");
        Self::new(ErrorCode::Internal, "the service failed; try again later")
    }

    /// Says which part of the request was at fault.
    pub fn at(self, place: impl Display) -> Self {
        Self::new(self.detail.code, format!("{place}: {}", self.detail.message))
    }
}

impl From<UrlError> for ApiError {
    fn from(error: UrlError) -> Self {
        let code = match error {
            UrlError::TooLong | UrlError::Malformed(_) | UrlError::NotHttp => ErrorCode::InvalidUrl,
            UrlError::Credentials => ErrorCode::UrlHasCredentials,
            UrlError::Loopback | UrlError::Internal => ErrorCode::UrlNotPublic,
        };
        Self::new(code, error.to_string())
    }
}

impl From<IdError> for ApiError {
    fn from(error: IdError) -> Self {
        match error {
            IdError::Url(error) => error.into(),
            IdError::Package(error) => Self::new(ErrorCode::InvalidUrl, error.to_string()),
        }
    }
}

impl From<worker::Error> for ApiError {
    fn from(error: worker::Error) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status(), self.headers(), Json(ErrorBody { error: self.detail })).into_response()
    }
}

pub fn no_such_audit() -> ApiError {
    ApiError::new(ErrorCode::NotFound, "there is no audit with this id")
}
