//! The stdio transport: one message on each line.

use doorman_process::Command;
use doorman_safety::text::shorten;
use doorman_tape::MAX_MESSAGE_BYTES;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStdin, ChildStdout},
    sync::Mutex,
};

use super::{
    Reply, Request,
    incoming::{self, Incoming},
    process::Process,
    to_text,
};
use crate::Fault;

const KEPT_NOISE_LINES: usize = 3;

pub struct Stdio {
    pipes: Mutex<Pipes>,
    process: Process,
}

struct Pipes {
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// Kept here, so that a request which times out in mid-line does not tear the line.
    line: Vec<u8>,
    noise: Vec<String>,
    saw_late_result: bool,
}

/// What a server left besides its replies.
#[derive(Default)]
pub struct StrayOutput {
    /// The first lines on stdout that were not JSON-RPC.
    pub noise: Vec<String>,
    /// The end of its stderr.
    pub stderr: String,
}

impl Stdio {
    pub fn start(command: &Command) -> Result<Self, Fault> {
        let (process, input, output) = Process::start(command).map_err(Fault::Start)?;
        let output = BufReader::with_capacity(64 * 1024, output);
        Ok(Self {
            pipes: Mutex::new(Pipes { input, output, line: Vec::new(), noise: Vec::new(), saw_late_result: false }),
            process,
        })
    }

    pub async fn exchange(&self, request: &Request) -> Result<Reply, Fault> {
        let mut pipes = self.pipes.lock().await;
        // What a server wrote before it exited is still worth reading.
        let _ = pipes.write(&request.body).await;
        let mut allowance = MAX_MESSAGE_BYTES;
        while request.id.is_some() {
            match incoming::sort(pipes.read_line(&mut allowance).await?, request)? {
                Incoming::Reply(reply) => return Ok(reply),
                Incoming::Question(answer) => drop(pipes.write(&answer).await),
                Incoming::LateResult => pipes.saw_late_result = true,
                Incoming::Noise(line) if pipes.noise.len() < KEPT_NOISE_LINES && !line.trim().is_empty() => {
                    pipes.noise.push(shorten(line.trim_end(), super::KEPT_TEXT_BYTES).into_owned());
                }
                Incoming::Noise(_) | Incoming::Other => {}
            }
        }
        Ok(Reply::default())
    }

    pub async fn saw_late_result(&self) -> bool {
        self.pipes.lock().await.saw_late_result
    }

    pub async fn close(self) -> StrayOutput {
        let Pipes { input, noise, .. } = self.pipes.into_inner();
        StrayOutput { noise, stderr: self.process.end(input).await }
    }
}

impl Pipes {
    async fn write(&mut self, message: &str) -> std::io::Result<()> {
        self.input.write_all(format!("{message}\n").as_bytes()).await
    }

    async fn read_line(&mut self, allowance: &mut usize) -> Result<String, Fault> {
        let room = allowance.saturating_sub(self.line.len()) as u64;
        (&mut self.output).take(room + 1).read_until(b'\n', &mut self.line).await.map_err(|_| Fault::Exited)?;
        if self.line.is_empty() {
            return Err(Fault::Exited);
        }
        // Each line counts for a little more than its bytes, so a flood of empty ones ends as quickly.
        *allowance = allowance.checked_sub(self.line.len().max(64)).ok_or(Fault::MessageTooLarge(MAX_MESSAGE_BYTES))?;
        Ok(to_text(std::mem::take(&mut self.line)))
    }
}
