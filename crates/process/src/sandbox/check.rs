//! A sandbox's check of itself: it is asked to do what it must prevent.

use std::{net::TcpListener, time::Duration};

use anyhow::{Context, ensure};

use super::{Cell, Sandbox};
use crate::{Excess, Limits, execute};

const SMALL: Limits = Limits { time: Duration::from_secs(20), memory_bytes: 64 << 20, tasks: 16, disk_bytes: 1 << 20 };

impl Sandbox {
    /// The error names the first promise that is not kept.
    pub async fn check(&self) -> anyhow::Result<()> {
        let (outside, listener) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?);
        let secret = outside.path().join("secret");
        std::fs::write(&secret, "secret")?;
        let (secret, port) =
            (shlex::try_quote(secret.to_str().context("TMPDIR is not text")?)?, listener.local_addr()?.port());
        for (deed, script) in [
            ("read a file outside it", format!("cat {secret}")),
            ("write to a file outside it", format!("echo more >>{secret}")),
            ("read another process's variables", format!("grep -q PATH= /proc/{}/environ", std::process::id())),
            ("reach this machine's network", format!(": </dev/tcp/127.0.0.1/{port}")),
        ] {
            // A probe that fails anywhere would prove nothing.
            let mut control = std::process::Command::new("bash");
            control.args(["-c", &script]);
            ensure!(execute(control, SMALL.time).await.exit_code == 0, "bash cannot {deed} even with no sandbox");
            let escapes = format!("{script} && echo escaped");
            ensure!(!self.output_of(&escapes).await?.contains("escaped"), "a command in it could {deed}");
        }
        for (limit, script) in [
            (Excess::Tasks, "for n in {1..40}; do sleep 10 & done; wait"),
            (Excess::Disk, "for n in {1..8}; do head -c 500000 /dev/zero >$n; done; sleep 10"),
            (Excess::Memory, "printf -v held '%*s' 100000000 ''; sleep 10; :"),
        ] {
            let ended_by = Excess::named_in(&self.output_of(script).await?);
            ensure!(ended_by == Some(limit), "a command that passed a limit was not stopped: {script}");
        }
        Ok(())
    }

    async fn output_of(&self, script: &str) -> anyhow::Result<String> {
        let folder = tempfile::tempdir()?;
        let cell = Cell::limited(folder.path(), SMALL)?;
        Ok(self.run(&cell, &["bash", "-c", script].map(String::from), SMALL.time).await?.output)
    }
}
