//! OAuth in the browser: the authorisation code flow with PKCE.

use std::time::Duration;

use anyhow::{Context, bail};
use axum::{Router, http::Uri, routing::get};
use doorman_mcp::Endpoint;
use doorman_safety::{address::is_secure, text::printable};
use rmcp::transport::auth::{AuthorizationManager, AuthorizationRequest, AuthorizationSession};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;

use crate::login::{Issuer, Login, Tokens, scopes_in};

const NAME: &str = "Doorman";
const TIME_TO_LOG_IN: Duration = Duration::from_secs(300);

/// Who we say we are. With no id, we register with the authorisation server.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Client {
    pub id: Option<String>,
    pub secret: Option<String>,
    /// The loopback address that the client is registered with. Without one, any free port is taken.
    pub redirect: Option<Url>,
    /// In place of those that the server suggests.
    pub scopes: Vec<String>,
}

/// Nothing is kept.
pub async fn log_in(endpoint: &Endpoint, challenge: &str, client: &Client) -> anyhow::Result<Login> {
    log_in_after(None, endpoint, challenge, client).await
}

/// An earlier login at the same issuer gives its scopes, and its client if the user named that.
pub(crate) async fn log_in_after(
    earlier: Option<&Login>,
    endpoint: &Endpoint,
    challenge: &str,
    client: &Client,
) -> anyhow::Result<Login> {
    require_secure(&endpoint.url)?;
    let mut manager = AuthorizationManager::new(endpoint.url.clone()).await?;
    let metadata =
        manager.resolve_metadata_from_challenge(Some(challenge).filter(|text| !text.is_empty())).await?.metadata;
    let says = |key: &str| metadata.additional_fields.get(key).cloned().unwrap_or_default();
    let takes = |method: &str| {
        says("token_endpoint_auth_methods_supported").as_array().is_some_and(|all| all.contains(&json!(method)))
    };
    let issuer = Issuer {
        name: metadata.issuer.clone(),
        token_endpoint: metadata.token_endpoint.parse()?,
        takes_secret_in_form: takes("client_secret_post") && !takes("client_secret_basic"),
    };
    let takes_documents = says("client_id_metadata_document_supported") == true;
    manager.set_metadata(metadata);

    let earlier = earlier.filter(|earlier| earlier.issuer == issuer);
    let named = earlier.filter(|earlier| earlier.is_named_client && client.id.is_none());
    let mut client = named.map_or(client, |earlier| &earlier.client).clone();
    let mut scopes =
        if client.scopes.is_empty() { manager.select_initial_scopes(&[]).await } else { client.scopes.clone() };
    for scope in scopes_in(challenge, &endpoint.url)
        .into_iter()
        .chain(earlier.into_iter().flat_map(|earlier| earlier.scopes.clone()))
    {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }
    let (listener, redirect) = listen(client.redirect.as_ref()).await?;
    let is_named_client = client.id.as_ref().is_some_and(|id| takes_documents || !id.starts_with("https://"));
    if !is_named_client {
        let asked: Vec<_> = scopes.iter().map(String::as_str).collect();
        let registered = manager
            .register_client(NAME, redirect.as_str(), &asked)
            .await
            .context("cannot register as a client; give --client-id")?;
        (client.id, client.secret) = (Some(registered.client_id), registered.client_secret);
    }
    let mut request =
        AuthorizationRequest::new(redirect.as_str()).with_initial_scope_selection().with_scopes(scopes.clone());
    (request.client_id, request.client_secret) = (client.id.clone(), client.secret.clone());
    let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;

    // The server chose this address, and the system would open any scheme.
    let page: Url = session.get_authorization_url().parse()?;
    require_secure(&page)?;
    let asked = |key: &str| page.query_pairs().find(|(name, _)| name == key).map(|(_, value)| value.into_owned());
    let (state, resource) = (asked("state"), asked("resource"));
    eprintln!("Log in at {}", printable(page.as_str()));
    // The address is printed, so a machine without a browser loses nothing.
    tokio::task::spawn_blocking(move || drop(webbrowser::open(page.as_str())));

    let answer = tokio::time::timeout(TIME_TO_LOG_IN, await_redirect(listener, state)).await;
    let answer = answer.context("nobody logged in within five minutes")??;
    if let Some((_, error)) =
        url::form_urlencoded::parse(answer.query().unwrap_or_default().as_bytes()).find(|(name, _)| name == "error")
    {
        bail!("the issuer answered `{}`", printable(&error));
    }
    let reply = session.handle_callback_url(&format!("{redirect}?{}", answer.query().unwrap_or_default())).await?;
    let tokens = Tokens::of(&serde_json::to_value(reply)?)?;
    Ok(Login { server: endpoint.url.clone(), issuer, client, is_named_client, resource, scopes, tokens })
}

async fn listen(registered: Option<&Url>) -> anyhow::Result<(TcpListener, Url)> {
    let is_here = |url: &&Url| url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1"));
    anyhow::ensure!(registered.iter().all(is_here), "the client's redirect address is not on this machine");
    let port = registered.and_then(Url::port_or_known_default).unwrap_or(0);
    let listener = TcpListener::bind(("127.0.0.1", port)).await.context("cannot listen for the redirect")?;
    let own = format!("http://{}/callback", listener.local_addr()?).parse()?;
    Ok((listener, registered.cloned().unwrap_or(own)))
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
    let server = axum::serve(listener, Router::new().fallback(get(callback)));
    tokio::spawn(server.with_graceful_shutdown(async { drop(is_done.await) }).into_future());
    let redirect = redirects.recv().await.context("the redirect listener stopped");
    drop(done);
    redirect
}
