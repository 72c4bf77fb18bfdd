use std::fmt::{self, Write};

use percent_encoding::percent_decode_str;
use url::Url;

use crate::{address::Scope, secrets};

const MAX_URL_BYTES: usize = 2048;

/// A server's public identity: its whole URL, normalised so that one server has one spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerUrl(Url);

/// The messages never repeat the URL, which may hold a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum UrlError {
    #[error("the URL is longer than {MAX_URL_BYTES} bytes")]
    TooLong,
    #[error("not a URL ({0}); write it like https://mcp.example.com/mcp")]
    Malformed(url::ParseError),
    #[error("the URL must start with https:// or http://")]
    NotHttp,
    #[error("the URL carries credentials (a user name, password, key or token), and grades are public; remove them")]
    Credentials,
    #[error("the URL points to a loopback address, which cannot be public")]
    Loopback,
    #[error("the URL points to a private or reserved address, which cannot be public")]
    Internal,
}

impl ServerUrl {
    /// Normalises a URL. Whether it may be fetched is a separate question: see [`Self::require_public`].
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        if text.len() > MAX_URL_BYTES {
            return Err(UrlError::TooLong);
        }
        let mut url = Url::parse(text).map_err(UrlError::Malformed)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(UrlError::NotHttp);
        }
        url.set_fragment(None);
        if let Some(name) = url.domain().map(|name| name.trim_end_matches('.').to_owned()) {
            url.set_host(Some(&name)).map_err(UrlError::Malformed)?;
        }
        let path = normalise_escapes(url.path());
        url.set_path(path.trim_end_matches('/'));
        let query = normalise_escapes(url.query().unwrap_or_default());
        let mut pairs: Vec<_> = query.split('&').filter(|pair| !pair.is_empty()).collect();
        pairs.sort_by_key(|pair| pair.split('=').next());
        url.set_query((!pairs.is_empty()).then(|| pairs.join("&")).as_deref());
        if url.as_str().len() > MAX_URL_BYTES {
            return Err(UrlError::TooLong);
        }
        if !url.username().is_empty() || !secrets::in_url(&url).is_empty() {
            return Err(UrlError::Credentials);
        }
        Ok(Self(url))
    }

    pub fn require_public(self, allow_loopback: bool) -> Result<Self, UrlError> {
        match Scope::of_url(&self.0) {
            scope if scope.is_allowed(allow_loopback) => Ok(self),
            Scope::Loopback => Err(UrlError::Loopback),
            _ => Err(UrlError::Internal),
        }
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn into_url(self) -> Url {
        self.0
    }
}

impl fmt::Display for ServerUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// RFC 3986, section 6.2.2: unreserved characters are never escaped, and other escapes are upper case.
fn normalise_escapes(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut normal = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        let _ = match percent_decode_str(&format!("%{digits}")).collect::<Vec<_>>()[..] {
            [byte] if digits.is_empty() => write!(normal, "%{byte:02X}{rest}"),
            [byte] if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                write!(normal, "{}{rest}", byte as char)
            }
            [byte] => write!(normal, "%{byte:02X}{rest}"),
            _ => write!(normal, "%25{piece}"),
        };
    }
    normal
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normal(text: &str) -> String {
        ServerUrl::parse(text).unwrap().to_string()
    }

    #[test]
    fn spellings_of_one_server_are_one_url() {
        for text in [
            " HTTPS://MCP.Example.com:443/mcp ",
            "https://mcp.example.com./mcp/#top",
            "https://mcp.example.com/a/../%6dcp?",
        ] {
            assert_eq!(normal(text), "https://mcp.example.com/mcp", "{text}");
        }
        assert_eq!(normal("https://x.example?b=2&a=%c3%a9&b=1"), "https://x.example/?a=%C3%A9&b=2&b=1");
    }

    #[test]
    fn different_servers_stay_apart() {
        for text in
            ["http://x.example/mcp", "https://x.example:8443/mcp", "https://x.example/MCP", "https://x.example/a%2Fb"]
        {
            assert_eq!(normal(text), text);
        }
    }

    #[test]
    fn refusals_say_why() {
        let refusal = |text: &str| ServerUrl::parse(text).and_then(|url| url.require_public(false)).unwrap_err();
        assert_eq!(refusal("https://me@x.example/"), UrlError::Credentials);
        assert_eq!(refusal("https://:pw@x.example/"), UrlError::Credentials);
        assert_eq!(refusal("https://x.example/?API_KEY=1"), UrlError::Credentials);
        assert_eq!(refusal(&format!("https://x.example/sk-{}/mcp", "q7Zt".repeat(9))), UrlError::Credentials);
        assert_eq!(refusal("http://localhost:1/"), UrlError::Loopback);
        assert_eq!(refusal("http://10.0.0.1/"), UrlError::Internal);
        assert_eq!(refusal("file:///etc/hosts"), UrlError::NotHttp);
        assert_eq!(refusal(&format!("https://x.example/{}", "é".repeat(1000))), UrlError::TooLong);
        assert!(matches!(refusal("npx some-server"), UrlError::Malformed(_)));
    }

    #[test]
    fn normalising_twice_changes_nothing() {
        let pieces =
            ["/", "%", "2", "e", "%2e", "%41", "%2f", ".", "?", "&", "=", "a", "é", " ", "#", "%25", "\\", "+"];
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..20_000 {
            let tail: String = (0..rng.usize(..10)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let once = normal(&format!("https://x.example/{tail}"));
            assert_eq!(normal(&once), once, "{tail}");
        }
    }
}
