//! `login` and `logout`.

use std::path::PathBuf;

use clap::Args;
use doorman_gate::naming;
use doorman_harness::{Inventory, Machine};
use doorman_inventory::configured::{Configured, Consent};
use doorman_login::{Client, Logins};
use doorman_mcp::{Endpoint, Reach, Target, network::parse_http_url};
use doorman_process::{Exit, Refusal};

use crate::{
    connection::client_of,
    console::{confirm, print_line, warn},
};

#[derive(Args)]
pub struct Server {
    /// The server's name in your harness, or its URL
    name: String,
    /// The file that declares it, where several do
    #[arg(long)]
    file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Login {
    #[command(flatten)]
    server: Server,
    /// Log in as this registered client, or with the metadata document at this HTTPS URL [default: its entry's].
    /// A client's secret is read from DOORMAN_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The loopback port of the redirect URI, http://127.0.0.1:PORT/callback [default: its entry's, or any free one]
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
}

pub async fn log_in(Login { server, client_id, callback_port }: Login) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let (endpoint, consent, declared) = server.find(&machine)?;
    match consent {
        Consent::NotNeeded => {}
        Consent::Needed { question, .. } if confirm(&question).await? == Some(true) => {}
        Consent::Denied(reason) | Consent::Needed { otherwise: reason, .. } => return Err(Refusal::usage(reason)),
    }
    let given = client_of(client_id, callback_port);
    let client = Client {
        id: given.id.or(declared.id),
        secret: given.secret.or(declared.secret),
        redirect: given.redirect.or(declared.redirect),
        scopes: declared.scopes,
    };
    let outcome = Logins::in_folder(&machine.doorman_folder()).log_in_ahead(&endpoint, &client).await;
    let (login, place) = outcome.map_err(|error| Refusal::not_measured(format!("the login failed: {error:#}")))?;
    if !login.can_be_refreshed() {
        warn("its issuer gave no refresh token, so you will have to log in again when this one expires");
    }
    print_line(&format!("Logged in to {}. The login is kept in {place}.", endpoint.shown(&endpoint.url)))?;
    Ok(Exit::Fine)
}

pub async fn log_out(server: &Server) -> anyhow::Result<Exit> {
    let machine = Machine::at(".".as_ref())?;
    let (endpoint, ..) = server.find(&machine)?;
    let had_one = Logins::in_folder(&machine.doorman_folder()).log_out(&endpoint.url).await?;
    let news = if had_one { "Forgot the login to" } else { "There was no login to" };
    print_line(&format!("{news} {}.", endpoint.shown(&endpoint.url))).map(|()| Exit::Fine)
}

impl Server {
    /// With the client that its entry names.
    fn find(&self, machine: &Machine) -> anyhow::Result<(Endpoint, Consent, Client)> {
        if self.name.contains("://") {
            let url = parse_http_url(&self.name).map_err(Refusal::usage)?;
            return Ok((Endpoint::anonymous(url, Reach::Named), Consent::NotNeeded, Client::default()));
        }
        let (inventory, name) = (Inventory::read(machine), &self.name);
        let missing = || Refusal::usage(format!("no file here declares `{name}`; give its URL"));
        let server = naming::find(&inventory, machine, name, self.file.as_deref())?.ok_or_else(missing)?;
        let Configured { target: Target::Http(endpoint), consent, .. } = Configured::of(server, &inventory, machine)?
        else {
            return Err(Refusal::usage(format!("`{name}` is a command, and only a URL has a login")));
        };
        let oauth = server.oauth();
        let redirect = oauth.redirect.and_then(|url| url.parse().ok());
        Ok((
            endpoint,
            consent,
            Client { id: oauth.client_id, secret: oauth.client_secret, redirect, scopes: oauth.scopes },
        ))
    }
}
