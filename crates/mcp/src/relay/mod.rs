//! Carries a client's messages to a server and the server's back, as they are, for the guard to stand between.

mod http;
mod lines;
mod session;
mod stdio;

use std::time::Duration;

use doorman_process::Signal;
use tokio::sync::{
    mpsc::{Receiver, Sender},
    oneshot,
};

pub use self::{
    http::over_http,
    lines::{read_lines, write_lines},
    session::Challenge,
    stdio::over_stdio,
};

/// How long a server has to finish once its client has gone, and a client to take the last of a server that has.
pub const TIME_TO_FINISH: Duration = Duration::from_secs(10);

/// Tool results can be far larger than a catalog.
const MAX_RELAYED_BYTES: usize = 8 * doorman_tape::MAX_MESSAGE_BYTES;

/// The channels are bounded, so a side that stops reading holds the other back.
pub struct Link {
    /// It closes when the client has gone.
    pub from_client: Receiver<String>,
    pub to_client: Sender<String>,
    /// The relay must end now, and give the server this signal.
    pub stop: oneshot::Receiver<Signal>,
}
