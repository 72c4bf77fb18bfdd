//! The proxy that a package manager fetches through. A package can name any address as a dependency, and this keeps the
//! manager to the registry.

use std::{
    collections::HashSet,
    io,
    sync::{Arc, Mutex, MutexGuard},
};

use hyper_util::client::proxy::matcher::Matcher;
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use url::Url;

const MAX_HEAD_BYTES: u64 = 64 * 1024;

pub struct Fence {
    pub address: String,
    shared: Arc<Shared>,
    _serving: JoinSet<()>,
}

struct Shared {
    /// The user's own proxy.
    onward: Matcher,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each is a host and a port.
    known: HashSet<String>,
    is_closed: bool,
    seen: Seen,
}

#[derive(Default, Clone, Copy)]
pub struct Seen {
    pub refusal: bool,
    pub network_fault: bool,
}

/// A request's first line and headers.
struct Head {
    method: String,
    url: Url,
    headers: String,
}

impl Fence {
    /// It starts open, and learns the registry's hosts from requests in which no package has had a say.
    pub async fn open(configured: impl Iterator<Item = Url>, onward: Matcher) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let state = State { known: configured.map(|url| authority(&url)).collect(), ..State::default() };
        let (shared, mut serving) = (Arc::new(Shared { onward, state: state.into() }), JoinSet::new());
        let (address, for_clients) = (format!("http://{}", listener.local_addr()?), Arc::clone(&shared));
        serving.spawn(async move {
            let mut clients = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                clients.spawn(Arc::clone(&for_clients).serve(client));
            }
        });
        Ok(Self { address, shared, _serving: serving })
    }

    /// From here on only the hosts that it has learnt are reached.
    pub fn close(&self) {
        self.shared.state().is_closed = true;
    }

    /// Since it was last asked.
    pub fn take_seen(&self) -> Seen {
        std::mem::take(&mut self.shared.state().seen)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding it")
    }

    fn admits(&self, host: &str) -> bool {
        let mut state = self.state();
        if !state.is_closed {
            state.known.insert(host.into());
        }
        let is_known = state.known.contains(host);
        state.seen.refusal |= !is_known;
        is_known
    }

    async fn serve(self: Arc<Self>, client: TcpStream) -> io::Result<()> {
        let (reader, mut to_client) = client.into_split();
        let mut from_client = BufReader::new(reader);
        let mut head = Head::read(&mut from_client).await?;
        let host = authority(&head.url);
        if !self.admits(&host) {
            return to_client.write_all(refusal("403 Forbidden").as_bytes()).await;
        }
        let onward = head.url.as_str().parse().ok().and_then(|address| self.onward.intercept(&address));
        let proxy = onward.as_ref().and_then(|proxy| Url::parse(&proxy.uri().to_string()).ok());
        let Ok(server) = TcpStream::connect(proxy.as_ref().map_or(host.clone(), authority)).await else {
            self.state().seen.network_fault = true;
            return to_client.write_all(refusal("502 Bad Gateway").as_bytes()).await;
        };
        let login = onward.as_ref().and_then(|proxy| proxy.basic_auth()?.to_str().ok());
        let login = login.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
        let (mut from_server, mut to_server) = server.into_split();
        if head.is_a_tunnel() && proxy.is_none() {
            to_client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else if head.is_a_tunnel() {
            to_server.write_all(format!("CONNECT {host} HTTP/1.1\r\nHost: {host}\r\n{login}\r\n").as_bytes()).await?;
        }
        let forward = async {
            // A client may send requests for several hosts on one connection. It opens another if this one ends.
            while !head.is_a_tunnel() && authority(&head.url) == host {
                let target = if proxy.is_some() { head.url.as_str() } else { &head.url[url::Position::BeforePath..] };
                let request = format!("{} {target} HTTP/1.1\r\n{login}{}", head.method, head.headers);
                to_server.write_all(request.as_bytes()).await?;
                head = Head::read(&mut from_client).await?;
            }
            if head.is_a_tunnel() && authority(&head.url) == host {
                tokio::io::copy(&mut from_client, &mut to_server).await?;
            }
            Ok(())
        };
        tokio::select! {
            outcome = forward => outcome,
            outcome = tokio::io::copy(&mut from_server, &mut to_client) => outcome.map(drop),
        }
    }
}

impl Head {
    async fn read(client: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Self> {
        let (mut limited, mut text) = (client.take(MAX_HEAD_BYTES), String::new());
        while !text.ends_with("\r\n\r\n") {
            if limited.read_line(&mut text).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let (first, headers) = text.split_once("\r\n").unwrap_or_default();
        let mut words = first.split(' ');
        let (method, target) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let url = Url::parse(&if method == "CONNECT" { format!("https://{target}") } else { target.into() });
        Ok(Self { method: method.into(), url: url.map_err(io::Error::other)?, headers: headers.into() })
    }

    fn is_a_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }
}

fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
}

fn refusal(status: &str) -> String {
    format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
}
