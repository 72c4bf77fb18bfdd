//! The types that cross HTTP between the Worker, its runners and its clients.

mod behaviour;
mod control;
mod error;
pub mod lenient;
mod money;
mod powers;
mod public;
mod report;
pub mod x402;

pub use behaviour::*;
pub use control::*;
pub use error::*;
pub use money::Money;
pub use powers::*;
pub use public::*;
pub use report::*;
