use std::fmt::Display;

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use doorman_api::{ErrorBody, ErrorCode, ErrorDetail, UrlError};

pub type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub struct ApiError(pub ErrorDetail);

impl ApiError {
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(ErrorDetail { code, message: message.into() })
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
        Self::new(self.0.code, format!("{place}: {}", self.0.message))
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

impl From<worker::Error> for ApiError {
    fn from(error: worker::Error) -> Self {
        Self::internal(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, Json(ErrorBody { error: self.0 })).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
