//! The types that cross HTTP between the Worker, its runners and its clients.

mod behaviour;
mod control;
mod error;
mod groups;
pub mod lenient;
mod money;
mod powers;
mod prices;
mod public;
mod report;
pub mod x402;

pub use behaviour::*;
pub use control::*;
pub use error::*;
pub use groups::Group;
pub use money::Money;
pub use powers::*;
pub use prices::*;
pub use public::*;
pub use report::*;
