//! The signals by which a user or a harness asks a program to stop.

use std::io;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Signal {
    HangUp = 1,
    Interrupt = 2,
    Quit = 3,
    Kill = 9,
    Terminate = 15,
}

impl Signal {
    /// As a shell reports a death by it.
    pub fn exit_code(self) -> i32 {
        128 + self as i32
    }
}

/// Starts listening at once, and returns a future that ends when the user or the system asks the program to stop.
#[cfg(unix)]
pub fn stop_requested() -> io::Result<impl Future<Output = Signal>> {
    let listen = |signal: Signal| tokio::signal::unix::signal((signal as i32).into());
    let (mut hang_up, mut interrupt) = (listen(Signal::HangUp)?, listen(Signal::Interrupt)?);
    let (mut quit, mut terminate) = (listen(Signal::Quit)?, listen(Signal::Terminate)?);
    Ok(async move {
        tokio::select! {
            _ = hang_up.recv() => Signal::HangUp,
            _ = interrupt.recv() => Signal::Interrupt,
            _ = quit.recv() => Signal::Quit,
            _ = terminate.recv() => Signal::Terminate,
        }
    })
}

/// Starts listening at once, and returns a future that ends when the user asks the program to stop.
#[cfg(windows)]
pub fn stop_requested() -> io::Result<impl Future<Output = Signal>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        Signal::Interrupt
    })
}
