//! Where one server's login is kept: in the system's keychain, or else in a file that only the user can read.
//!
//! The file exists either way, so the keychain is never asked about a server with no login.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Context;
use doorman_files as files;
use doorman_tape::sha256_hex;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::Login;

const FORMAT: u32 = 1;
/// A locked keychain may be waiting for a person, and a harness may be waiting for us.
const TIME_FOR_KEYCHAIN: Duration = Duration::from_secs(10);

pub struct Store {
    server: Url,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    format: u32,
    /// `None` if it is in the keychain.
    login: Option<Login>,
}

impl Store {
    pub fn of(server: &Url, folder: &Path) -> Self {
        let mut server = server.clone();
        server.set_fragment(None);
        Self { path: folder.join(&sha256_hex(server.as_str())[..32]).join("login.json"), server }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Each server has its own, so that a slow issuer holds up no other.
    pub async fn lock(&self) -> anyhow::Result<File> {
        let folder = self.path.with_file_name("");
        Ok(tokio::task::spawn_blocking(move || files::lock(&folder)).await??)
    }

    pub async fn read(&self) -> anyhow::Result<Option<Login>> {
        let login = match self.kept()? {
            None => return Ok(None),
            Some(Kept { login: Some(login), .. }) => login,
            Some(Kept { login: None, .. }) => {
                let text = self.in_keychain(|entry| entry.get_password()).await?;
                serde_json::from_str(&text).ok().context("the login in the keychain is damaged")?
            }
        };
        Ok(Some(login).filter(|login| Self::of(&login.server, "".as_ref()).server == self.server))
    }

    /// Returns where it is kept.
    pub async fn write(&self, login: &Login) -> anyhow::Result<String> {
        let is_off = std::env::var("DOORMAN_KEYCHAIN").is_ok_and(|switch| switch.eq_ignore_ascii_case("off"));
        let text = serde_json::to_string(login)?;
        let is_in_keychain = !is_off && self.in_keychain(move |entry| entry.set_password(&text)).await.is_ok();
        let kept = Kept { format: FORMAT, login: (!is_in_keychain).then(|| login.clone()) };
        files::overwrite(&self.path, &serde_json::to_string(&kept)?)?;
        // The refresh token that this replaces may be spent.
        File::options().append(true).open(&self.path)?.sync_all()?;
        Ok(if is_in_keychain { "the system's keychain".into() } else { self.path.display().to_string() })
    }

    pub async fn remove(&self) -> anyhow::Result<()> {
        if matches!(self.kept(), Ok(Some(Kept { login: None, .. }))) {
            let remove = |entry: keyring::Entry| match entry.delete_credential() {
                Err(keyring::Error::NoEntry) => Ok(()),
                outcome => outcome,
            };
            self.in_keychain(remove).await?;
        }
        fs::remove_file(&self.path).with_context(|| format!("cannot remove {}", self.path.display()))
    }

    fn kept(&self) -> anyhow::Result<Option<Kept>> {
        let read = |text: String| serde_json::from_str::<Kept>(&text).ok().filter(|kept| kept.format == FORMAT);
        let damaged = || format!("{} is not a login that this release can read", self.path.display());
        files::read(&self.path)?.map(|text| read(text).with_context(damaged)).transpose()
    }

    async fn in_keychain<T: Send + 'static>(
        &self,
        work: impl FnOnce(keyring::Entry) -> keyring::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let account = sha256_hex(&*self.path.to_string_lossy());
        let working = tokio::task::spawn_blocking(move || work(keyring::Entry::new("doorman", &account)?));
        let outcome = tokio::time::timeout(TIME_FOR_KEYCHAIN, working).await.context("the keychain did not answer")?;
        outcome?.context("cannot use the keychain")
    }
}
