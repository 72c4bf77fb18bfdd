//! The guard's own stdin and stdout, which must never block the thread that also takes its signals.

use tokio::io::{AsyncRead, AsyncWrite};

/// Tokio's own go through another thread, which would double the time that the guard adds to a call.
#[cfg(unix)]
pub fn of_this_process() -> (Box<dyn AsyncRead + Unpin>, Box<dyn AsyncWrite + Unpin>) {
    use std::{
        io,
        os::fd::{AsFd, BorrowedFd},
    };

    use tokio::net::{UnixStream, unix::pipe};

    // Node.js gives its children sockets, and most other programs give pipes.
    let socket = |end: BorrowedFd<'_>| {
        let stream = std::os::unix::net::UnixStream::from(end.try_clone_to_owned()?);
        stream.local_addr()?;
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream)
    };
    let (stdin, stdout) = (io::stdin(), io::stdout());
    let input: Box<dyn AsyncRead + Unpin> =
        if let Ok(pipe) = stdin.as_fd().try_clone_to_owned().and_then(pipe::Receiver::from_owned_fd) {
            Box::new(pipe)
        } else if let Ok(socket) = socket(stdin.as_fd()) {
            Box::new(socket)
        } else {
            Box::new(tokio::io::stdin())
        };
    let output: Box<dyn AsyncWrite + Unpin> =
        if let Ok(pipe) = stdout.as_fd().try_clone_to_owned().and_then(pipe::Sender::from_owned_fd) {
            Box::new(pipe)
        } else if let Ok(socket) = socket(stdout.as_fd()) {
            Box::new(socket)
        } else {
            Box::new(tokio::io::stdout())
        };
    (input, output)
}

#[cfg(not(unix))]
pub fn of_this_process() -> (Box<dyn AsyncRead + Unpin>, Box<dyn AsyncWrite + Unpin>) {
    (Box::new(tokio::io::stdin()), Box::new(tokio::io::stdout()))
}

#[cfg(unix)]
pub fn has_input_hung_up() -> bool {
    use std::os::fd::AsFd;

    use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

    let stdin = std::io::stdin();
    let mut watched = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    poll(&mut watched, PollTimeout::ZERO).is_ok()
        && watched[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))
}

#[cfg(not(unix))]
pub fn has_input_hung_up() -> bool {
    false
}
