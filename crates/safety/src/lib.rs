//! Secrets, addresses and escaping: what keeps outside text and URLs harmless. It does no I/O, and builds for wasm.

pub mod address;
pub mod credentials;
mod members;
mod package;
mod package_command;
pub mod plain;
pub mod secrets;
mod server_id;
mod server_url;
pub mod text;

pub use self::{
    members::Members,
    package::{Package, PackageError, Registry},
    package_command::PackageCommand,
    server_id::{IdError, ServerId},
    server_url::{ServerUrl, UrlError},
};
