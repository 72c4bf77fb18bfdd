//! The guard on where a client may connect.

use std::{
    collections::HashSet,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use doorman_safety::address::Scope;
use reqwest::{
    Client,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use url::Url;

use crate::{Fault, network};

const TIME_TO_CONNECT: Duration = Duration::from_secs(30);

/// Where an audit may connect.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For strangers' URLs: only public addresses.
    Public { allow_loopback: bool },
    /// For a URL that the user named, wherever it is. From there it may lead to public addresses, and to others only
    /// if it is itself of their kind.
    Named,
}

/// Holds one server, and every address that it redirects to or names, to a [`Reach`]. The connection is made to the
/// addresses that were checked, so a second answer from DNS cannot change them.
#[derive(Clone)]
pub struct Fence(Arc<Bounds>);

struct Bounds {
    reach: Reach,
    first: Url,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// What kinds of address the first URL's name had when it was first looked up.
    kinds: Option<Vec<Scope>>,
    /// The hosts of requests. Any other name that is looked up is the user's proxy.
    hosts: HashSet<String>,
}

impl Fence {
    pub fn new(reach: Reach, first: &Url) -> Self {
        Self(Arc::new(Bounds { reach, first: first.clone(), seen: Mutex::default() }))
    }

    /// Checks what the URL's text shows. What DNS says is checked on connecting.
    pub fn permits(&self, url: &Url) -> bool {
        self.seen().hosts.extend(url.domain().map(Into::into));
        matches!(url.scheme(), "http" | "https") && self.admits(Scope::of_url(url))
    }

    /// A client that follows no redirect, since each must be checked first.
    pub fn client(&self, url: &Url, verifies_certificates: bool) -> Result<Client, Fault> {
        let builder = match self.0.reach {
            // A proxy would resolve the name out of our sight, and a public grade must not rest on a private authority.
            Reach::Public { .. } => network::plain_client_for(url).no_proxy(),
            Reach::Named if verifies_certificates => network::client_for(url),
            Reach::Named => network::plain_client_for(url),
        };
        let builder =
            builder.redirect(Policy::none()).connect_timeout(TIME_TO_CONNECT).dns_resolver(Arc::new(self.clone()));
        Ok(builder.tls_danger_accept_invalid_certs(!verifies_certificates).build()?)
    }

    fn admits(&self, scope: Scope) -> bool {
        match self.0.reach {
            Reach::Public { allow_loopback } => scope.is_allowed(allow_loopback),
            Reach::Named => {
                [Scope::Public, Scope::of_url(&self.0.first)].contains(&scope)
                    || self.seen().kinds.iter().flatten().any(|kind| *kind == scope)
            }
        }
    }

    /// One address out of reach refuses the name, because an honest server has no reason to list one.
    fn check(&self, name: &str, addresses: &[SocketAddr]) -> Result<(), Fault> {
        let mut scopes = addresses.iter().map(|address| Scope::of_ip(address.ip()));
        if self.0.reach == Reach::Named {
            let mut seen = self.seen();
            if self.0.first.domain() == Some(name) {
                seen.kinds.get_or_insert_with(|| scopes.clone().collect());
            } else if !seen.hosts.contains(name) {
                return Ok(());
            }
        }
        if scopes.all(|scope| self.admits(scope)) { Ok(()) } else { Err(Fault::NotPublic) }
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.0.seen.lock().expect("nothing panics while holding it")
    }
}

impl Resolve for Fence {
    fn resolve(&self, name: Name) -> Resolving {
        let fence = self.clone();
        Box::pin(async move {
            let addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            fence.check(name.as_str(), &addresses)?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permits(reach: Reach, first: &str, next: &str) -> bool {
        Fence::new(reach, &first.parse().unwrap()).permits(&next.parse().unwrap())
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

    fn resolves(fence: &Fence, name: &str, ips: &[&str]) -> bool {
        let addresses: Vec<_> = ips.iter().map(|ip| SocketAddr::new(ip.parse().unwrap(), 0)).collect();
        fence.permits(&format!("https://{name}").parse().unwrap()) && fence.check(name, &addresses).is_ok()
    }

    #[test]
    fn one_private_answer_refuses_the_name() {
        let fence = Fence::new(Reach::Public { allow_loopback: true }, &"https://a.example".parse().unwrap());
        assert!(resolves(&fence, "a.example", &["11.0.0.1", "2600::1"]));
        assert!(!resolves(&fence, "a.example", &["11.0.0.1", "10.0.0.1"]));
    }

    #[test]
    fn a_named_url_leads_by_dns_only_to_its_own_kind_of_address() {
        let named = || Fence::new(Reach::Named, &"https://a.example".parse().unwrap());
        let (public, private) = (named(), named());
        assert!(resolves(&public, "a.example", &["11.0.0.1"]));
        assert!(!resolves(&public, "b.example", &["10.0.0.1"]));
        assert!(!resolves(&public, "a.example", &["127.0.0.1"]), "a second answer may not lead inwards");
        assert!(public.check("proxy.example", &["10.0.0.1:0".parse().unwrap()]).is_ok());

        assert!(resolves(&private, "a.example", &["10.0.0.1"]));
        assert!(resolves(&private, "b.example", &["10.0.0.2"]));
        assert!(!resolves(&private, "b.example", &["127.0.0.1"]));
    }

    #[tokio::test]
    async fn the_guard_holds_after_dns() {
        let origin = doorman_fixtures::serve(axum::Router::new()).await.replace("127.0.0.1", "localhost");
        let url: Url = origin.parse().unwrap();
        let get = async |allow_loopback| {
            Fence::new(Reach::Public { allow_loopback }, &url)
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
