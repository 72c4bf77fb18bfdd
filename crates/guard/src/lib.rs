//! Stands between a harness and a server, and withholds hostile or changed text.
//!
//! `filter` decides the fate of each message, by way of `screen`, `pin`, `orders` and `volatile`. None of them does I/O:
//! pins come through a `Store`, and rulings on calls and results through an `Oversight`.

mod filter;
mod login;
mod notices;
mod orders;
mod oversight;
mod pin;
mod pin_file;
mod pipes;
mod prose;
mod recipe;
mod reviewed;
mod screen;
mod start;
mod succession;
#[cfg(test)]
mod tests;
mod traffic;
mod volatile;
mod wire;

pub use self::{
    pin::{Part, Pin, Withheld},
    pin_file::PinFile,
    reviewed::{Hashes, hashes_of},
    start::run,
    volatile::Surroundings,
};
