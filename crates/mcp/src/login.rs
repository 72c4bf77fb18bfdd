//! OAuth in the browser: the authorisation code flow with PKCE. The token is used for one audit and never stored.

use std::time::Duration;

use anyhow::{Context, bail};
use axum::{Router, http::Uri, routing::get};
use doorman_safety::{address::is_secure, text::printable};
use reqwest::header::AUTHORIZATION;
use rmcp::transport::auth::{AuthorizationManager, AuthorizationRequest, AuthorizationSession};
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;

use crate::Endpoint;

const TIME_TO_LOG_IN: Duration = Duration::from_secs(300);

/// Who we say we are. With no id, we register with the authorisation server.
#[derive(Default)]
pub struct Client {
    pub id: Option<String>,
    pub secret: Option<String>,
    pub callback_port: u16,
}

/// Returns the endpoint with a token added.
pub async fn log_in(endpoint: &Endpoint, challenge: &str, client: &Client) -> anyhow::Result<Endpoint> {
    require_secure(&endpoint.url)?;
    let listener =
        TcpListener::bind(("127.0.0.1", client.callback_port)).await.context("cannot listen for the redirect")?;
    let origin = format!("http://{}", listener.local_addr()?);

    let mut manager = AuthorizationManager::new(endpoint.url.clone()).await?;
    let discovered = manager.resolve_metadata_from_challenge(Some(challenge).filter(|text| !text.is_empty())).await?;
    manager.set_metadata(discovered.metadata);
    let request = AuthorizationRequest::new(format!("{origin}/callback"))
        .with_client_name("Doorman")
        .with_initial_scope_selection();
    let request = match (&client.id, &client.secret) {
        (Some(id), _) if id.starts_with("https://") => request.with_client_metadata_url(id),
        (Some(id), Some(secret)) => request.with_preregistered_client(id).with_client_secret(secret),
        (Some(id), None) => request.with_preregistered_client(id),
        (None, _) => request,
    };
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;

    // The server chose this address, and the system would open any scheme.
    let page: Url = session.get_authorization_url().parse()?;
    require_secure(&page)?;
    let state = page.query_pairs().find(|(name, _)| name == "state").map(|(_, state)| state.into_owned());
    eprintln!("Log in at {}", printable(page.as_str()));
    // The address is printed, so a machine without a browser loses nothing.
    tokio::task::spawn_blocking(move || drop(webbrowser::open(page.as_str())));

    let redirect = tokio::time::timeout(TIME_TO_LOG_IN, await_redirect(listener, state)).await;
    session
        .handle_callback_url(&format!("{origin}{}", redirect.context("nobody logged in within five minutes")??))
        .await?;
    let token = session.auth_manager.get_access_token().await?;
    let mut endpoint = endpoint.clone();
    endpoint.headers.insert(AUTHORIZATION, format!("Bearer {token}").try_into()?);
    Ok(endpoint)
}

fn require_secure(url: &Url) -> anyhow::Result<()> {
    if !is_secure(url) {
        bail!("a login is done only over HTTPS");
    }
    Ok(())
}

/// Any web page can call a loopback port, so only a request with our `state` ends the wait.
async fn await_redirect(listener: TcpListener, state: Option<String>) -> anyhow::Result<Uri> {
    let (sender, mut redirects) = mpsc::channel(1);
    let callback = async move |uri: Uri| {
        let mut pairs = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        if !pairs.any(|(name, value)| name == "state" && Some(&*value) == state.as_deref()) {
            return "This is not the login that Doorman is waiting for.";
        }
        let _ = sender.try_send(uri);
        "Doorman has what it needs. You can close this tab."
    };
    let (done, is_done) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, Router::new().route("/callback", get(callback)));
    tokio::spawn(server.with_graceful_shutdown(async { drop(is_done.await) }).into_future());
    let redirect = redirects.recv().await.context("the redirect listener stopped");
    drop(done);
    redirect
}
