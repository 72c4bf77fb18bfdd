//! Recognises credentials, so that they are refused in URLs and masked wherever text is shown.

use std::{borrow::Cow, ops::Range};

use url::Url;

pub const MASK: &str = "[redacted]";

/// How issuers start their keys, and the least length of the whole key.
const KEY_FORMATS: [(&str, usize); 25] = [
    ("AKIA", 20),
    ("ASIA", 20),
    ("AIza", 39),
    ("SG.", 60),
    ("dop_v1_", 60),
    ("eyJ", 80),
    ("gho_", 36),
    ("ghp_", 36),
    ("ghr_", 36),
    ("ghs_", 36),
    ("ghu_", 36),
    ("github_pat_", 60),
    ("glpat-", 26),
    ("hf_", 34),
    ("npm_", 36),
    ("pypi-", 60),
    ("rk_live_", 28),
    ("shpat_", 36),
    ("sk-", 32),
    ("sk_live_", 28),
    ("whsec_", 32),
    ("xapp-", 32),
    ("xoxb-", 32),
    ("xoxp-", 32),
    ("ya29.", 40),
];
const SHORTEST_KEY: usize = 20;

const SECRET_WORDS: [&str; 15] = [
    "apikey",
    "auth",
    "authorization",
    "bearer",
    "credential",
    "credentials",
    "jwt",
    "key",
    "passphrase",
    "passwd",
    "password",
    "pat",
    "pwd",
    "sig",
    "signature",
];

/// Whether a parameter, header, flag or variable with this name holds a credential.
pub fn is_secret_name(name: &str) -> bool {
    let lowercase = name.to_ascii_lowercase();
    let last_word = lowercase.rsplit(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
    SECRET_WORDS.contains(&last_word)
        || name.ends_with("Key")
        || ["token", "secret", "password", "apikey", "accesskey"].iter().any(|ending| last_word.ends_with(ending))
}

/// Where the text holds keys in known formats, private keys, or passwords inside URLs. Placeholders are excused.
pub fn find(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    for word in text.as_bytes().split(|&byte| !(byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))) {
        if word.len() >= SHORTEST_KEY {
            let word = text[start..start + word.len()].trim_end_matches('.');
            if is_key(word) {
                found.push(start..start + word.len());
            }
        }
        start += word.len() + 1;
    }
    if text.contains('@') {
        found.extend(text.match_indices("://").filter_map(|(at, _)| url_password(text, at + 3)));
    }
    if text.contains("PRIVATE KEY-----") {
        found.extend(text.match_indices("PRIVATE KEY-----").filter_map(|(at, mark)| key_block(text, at + mark.len())));
    }
    found.sort_by_key(|range| range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    found
}

/// The text with everything that [`find`] finds masked.
pub fn mask(text: &str) -> Cow<'_, str> {
    let secrets = find(text);
    if secrets.is_empty() {
        return text.into();
    }
    let (mut masked, mut copied) = (String::new(), 0);
    for secret in secrets {
        masked.extend([&text[copied..secret.start], MASK]);
        copied = secret.end;
    }
    (masked + &text[copied..]).into()
}

/// Masks long random parts of the paths of URLs, where some hosts put the key. They may be harmless ids, so only what
/// is shown is masked, and no URL is refused for one.
pub fn mask_path_keys(text: &str) -> String {
    let is_key = |part: &&str| {
        let has_long_run =
            part.split(['-', '_', '.']).any(|run| run.len() >= 12 && run.contains(|c: char| c.is_ascii_digit()));
        part.len() >= 24 && has_long_run
    };
    let urls = text
        .split(|c: char| c.is_whitespace() || "\"'".contains(c))
        .filter_map(|word| word.split_once("://").or(word.split_once('}')));
    let parts = urls.flat_map(|(_, rest)| rest.split(['/', '?']).skip(1));
    parts.filter(is_key).fold(text.into(), |text: String, key| text.replace(key, MASK))
}

/// The credentials that a URL carries, as they are written in it.
pub fn in_url(url: &Url) -> Vec<&str> {
    let user = url.password().unwrap_or(url.username());
    let parameters = url.query().unwrap_or_default().split('&').filter_map(|pair| {
        let (name, _) = url::form_urlencoded::parse(pair.as_bytes()).next()?;
        pair.split_once('=').filter(|_| is_secret_name(&name)).map(|(_, value)| value)
    });
    let keys = find(url.as_str()).into_iter().map(|range| &url.as_str()[range]);
    [user].into_iter().chain(parameters).chain(keys).filter(|secret| !secret.is_empty()).collect()
}

/// A URL that is safe to show: without its user and fragment, and with secret parameters masked.
pub fn mask_url(url: &Url) -> String {
    let mut masked = url.clone();
    let _ = (masked.set_username(""), masked.set_password(None));
    masked.set_fragment(None);
    let secrets = in_url(url);
    let query = url.query().map(|query| {
        let pairs = query.split('&').map(|pair| match pair.split_once('=') {
            Some((name, value)) if secrets.contains(&value) => format!("{name}={MASK}"),
            _ => pair.to_owned(),
        });
        pairs.collect::<Vec<_>>().join("&")
    });
    masked.set_query(query.as_deref());
    mask(masked.as_str()).into_owned()
}

fn is_key(word: &str) -> bool {
    let has_format = KEY_FORMATS.iter().any(|&(prefix, length)| word.len() >= length && word.starts_with(prefix));
    // Any base64 of a JSON object starts like a JSON Web Token; only the token has three parts.
    has_format && looks_random(word) && (!word.starts_with("eyJ") || word.split('.').count() == 3)
}

fn looks_random(value: &str) -> bool {
    let lowercase = value.to_ascii_lowercase();
    let placeholders = ["example", "your", "xxxx", "0000", "1234", "abcd", "pass", "secret", "...", "redacted"];
    value.bytes().any(|byte| byte.is_ascii_digit())
        && value.bytes().any(|byte| byte.is_ascii_alphabetic())
        && !value.contains(['<', '{', '$', '*'])
        && !placeholders.iter().any(|placeholder| lowercase.contains(placeholder))
}

fn url_password(text: &str, authority_start: usize) -> Option<Range<usize>> {
    let authority = text[authority_start..].split(|c: char| c == '/' || c.is_whitespace()).next()?;
    let (user, password) = authority.rsplit_once('@')?.0.split_once(':')?;
    let start = authority_start + user.len() + 1;
    (password.len() >= 8 && looks_random(password)).then_some(start..start + password.len())
}

fn key_block(text: &str, start: usize) -> Option<Range<usize>> {
    let body = text[start..].split('-').next()?;
    let first_line = body.split_whitespace().next()?;
    (first_line.len() >= 60 && !first_line.contains("...")).then_some(start..start + body.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_passwords_are_masked() {
        let key = format!("ghp_{}", "q7Zt".repeat(9));
        assert_eq!(mask(&format!("Use é{key}.")), "Use é[redacted].");
        assert_eq!(mask("postgres://app:w9Qk2mZp@db.example/x"), "postgres://app:[redacted]@db.example/x");
        let block = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", "q7Zt".repeat(16));
        assert_eq!(mask(&block), "-----BEGIN PRIVATE KEY-----[redacted]-----END PRIVATE KEY-----");
    }

    #[test]
    fn placeholders_and_prose_are_left() {
        let text =
            "sk-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx1 postgres://user:password1@host sk-learn-compatible-estimator-name";
        assert_eq!(mask(text), text);
    }

    #[test]
    fn names_are_judged_by_their_last_word() {
        for name in ["api_key", "X-Api-Key", "exaApiKey", "accessToken", "--token", "DB_PASSWORD", "sig"] {
            assert!(is_secret_name(name), "{name}");
        }
        for name in ["author", "monkey", "max_tokens", "keyword", "token_type", "path"] {
            assert!(!is_secret_name(name), "{name}");
        }
    }

    #[test]
    fn a_masked_url_keeps_everything_else() {
        let url = "https://me:pw@mcp.example/v1?team=7&api%5Fkey=s3#x".parse().unwrap();
        assert_eq!(mask_url(&url), "https://mcp.example/v1?team=7&api%5Fkey=[redacted]");
    }

    #[test]
    fn masking_any_text_is_safe_and_leaves_no_secret() {
        let key = format!("sk-{}", "q7Zt".repeat(9));
        let pieces = ["://", "@", ":", "é", " ", "PRIVATE KEY-----", "w9Qk2mZp", &key, "\n", "漢", "."];
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..5000 {
            let text: String = (0..rng.usize(..14)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert!(!mask(&format!("{text} {key} ")).ends_with(&format!("{key} ")), "{text}");
        }
    }
}
