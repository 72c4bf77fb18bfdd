//! Secrets, addresses and escaping: what keeps outside text and URLs harmless. It does no I/O, and builds for wasm.

pub mod address;
pub mod credentials;
mod members;
pub mod secrets;
mod server_url;
pub mod text;

pub use self::{
    members::Members,
    server_url::{ServerUrl, UrlError},
};
