//! HTTP clients, and the guard on where they may connect.

use std::{net::SocketAddr, sync::Arc};

use doorman_safety::address::Scope;
use reqwest::{
    Client, ClientBuilder, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use url::Url;

use crate::Fault;

/// Where an audit may connect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For strangers' URLs: only public addresses, checked after DNS and on every redirect and discovered URL.
    Public { allow_loopback: bool },
    /// For a URL that the user named, wherever it is. From there it may lead to public addresses, and to others only
    /// if it is itself of their kind.
    Named,
}

impl Reach {
    /// Checks what the text of `next` shows, for an audit that began at `first`. DNS is checked on connecting.
    pub fn permits(self, first: &Url, next: &Url) -> bool {
        let scope = Scope::of_url(next);
        matches!(next.scheme(), "http" | "https")
            && match self {
                Self::Public { allow_loopback } => scope.is_allowed(allow_loopback),
                Self::Named => scope == Scope::Public || scope == Scope::of_url(first),
            }
    }

    /// A client that follows no redirect, since each must be checked first.
    pub fn client(self, url: &Url, verifies_certificates: bool) -> Result<Client, Fault> {
        let builder = client_for(url).redirect(Policy::none()).tls_danger_accept_invalid_certs(!verifies_certificates);
        Ok(match self {
            // A proxy would resolve the name itself, out of the guard's sight.
            Self::Public { allow_loopback } => {
                builder.no_proxy().dns_resolver(Arc::new(GuardedResolver { allow_loopback }))
            }
            Self::Named => builder,
        }
        .build()?)
    }
}

/// Reads an address that a user typed.
pub fn parse_http_url(text: &str) -> Result<Url, String> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("the URL must start with https:// or http://".into()),
        Err(cause) => Err(format!("not a URL ({cause}); it must start with https:// or http://")),
    }
}

/// A client for one URL's scheme and host.
pub fn client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder().user_agent(concat!("doorman/", env!("CARGO_PKG_VERSION")));
    // Loading the system's roots takes longer than a whole audit on loopback.
    let builder = if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder };
    if Scope::of_url(url) == Scope::Loopback { builder.no_proxy() } else { builder }
}

/// The connection is made to the addresses that were checked, so a second DNS answer cannot change them.
struct GuardedResolver {
    allow_loopback: bool,
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allow_loopback = self.allow_loopback;
        Box::pin(async move {
            let addresses = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(vet(addresses, allow_loopback)?.into_iter()) as Addrs)
        })
    }
}

/// One address that is not public refuses the name, because a public server has no reason to list one.
fn vet(addresses: Vec<SocketAddr>, allow_loopback: bool) -> Result<Vec<SocketAddr>, Fault> {
    let are_allowed = addresses.iter().all(|address| Scope::of_ip(address.ip()).is_allowed(allow_loopback));
    if are_allowed { Ok(addresses) } else { Err(Fault::NotPublic) }
}

pub async fn read_limited(mut response: Response, limit: usize) -> Result<Vec<u8>, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|_| Fault::Closed)? {
        if body.len() + chunk.len() > limit {
            return Err(Fault::MessageTooLarge(limit));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(reach: Reach, first: &str, next: &str) -> bool {
        reach.permits(&first.parse().unwrap(), &next.parse().unwrap())
    }

    #[test]
    fn a_strangers_url_leads_only_to_public_addresses() {
        let (strict, development) = (Reach::Public { allow_loopback: false }, Reach::Public { allow_loopback: true });
        assert!(permits(strict, "https://a.example", "https://b.example"));
        assert!(!permits(strict, "https://a.example", "http://127.0.0.1"));
        assert!(!permits(strict, "https://a.example", "file:///etc/hosts"));
        assert!(permits(development, "https://a.example", "http://127.0.0.1"));
        assert!(!permits(development, "http://127.0.0.1", "http://10.0.0.1"));
    }

    #[test]
    fn a_named_public_url_does_not_lead_inwards() {
        assert!(permits(Reach::Named, "https://10.0.0.1", "https://10.0.0.2"));
        assert!(!permits(Reach::Named, "https://a.example", "https://10.0.0.2"));
        assert!(!permits(Reach::Named, "https://a.example", "http://localhost"));
    }

    #[test]
    fn one_private_answer_refuses_the_name() {
        let answers = |ips: &[&str]| ips.iter().map(|ip| SocketAddr::new(ip.parse().unwrap(), 0)).collect();
        assert!(vet(answers(&["11.0.0.1", "2600::1"]), false).is_ok());
        assert!(vet(answers(&["11.0.0.1", "10.0.0.1"]), true).is_err());
    }

    #[tokio::test]
    async fn the_guard_holds_after_dns() {
        let origin = doorman_fixtures::serve(axum::Router::new()).await.replace("127.0.0.1", "localhost");
        let url: Url = origin.parse().unwrap();
        let get = async |allow_loopback| {
            Reach::Public { allow_loopback }
                .client(&url, true)
                .unwrap()
                .get(url.clone())
                .send()
                .await
                .map_err(Fault::from)
        };
        assert!(matches!(get(false).await, Err(Fault::NotPublic)));
        assert_eq!(get(true).await.unwrap().status(), 404);
    }
}
