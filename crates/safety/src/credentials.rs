//! Finds the credentials that a server is given, so that they can be kept out of what is shown or stored.

use serde_json::Value;
use url::Url;

use crate::secrets::{self, MASK, is_secret_name};

/// A shorter value would match ordinary text.
const SHORTEST_SECRET: usize = 6;

/// The longest comes first, so that one which holds another is replaced whole.
#[derive(Default)]
pub struct Credentials(Vec<String>);

impl Credentials {
    pub fn of_command<'a>(words: &[String], env: impl Iterator<Item = (&'a String, &'a String)>) -> Self {
        let mut found = Self::default();
        env.for_each(|(name, value)| found.add_named(name, value));
        found.add_words(&words.join(" "));
        found
    }

    /// An argument may be a whole shell line, a header or JSON, so all are cut into words first.
    pub fn add_words(&mut self, line: &str) {
        let words: Vec<_> = line
            .split(|c: char| c.is_whitespace() || "\"'{},;".contains(c))
            .filter(|word| !["", ":"].contains(word))
            .collect();
        for (at, &word) in words.iter().enumerate().skip(1) {
            let previous = words[at - 1];
            let introduces =
                previous.starts_with('-') || previous.ends_with(':') || line.contains(&format!("\"{previous}\""));
            let is_introduced = (introduces || previous.eq_ignore_ascii_case("bearer"))
                && names_a_credential(previous.trim_end_matches(':'));
            // A word that only looks random is more often a package or a path than a key.
            match word.split_once(['=', ':']) {
                Some((name, value)) if is_secret_name(name) || value.contains("://") => self.add_named(name, value),
                _ if is_introduced && !word.starts_with('-') && !word.eq_ignore_ascii_case("bearer") => {
                    self.add_named("token", word)
                }
                _ if word.contains("://") => self.add_named("", word),
                _ => {}
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            // A password such as "postgres" is a word too, and must not be cut out of `postgres_query`.
            let is_a_word = secret.bytes().all(|byte| byte.is_ascii_alphabetic());
            let is_letter = |c: char| is_a_word && (c.is_ascii_alphanumeric() || c == '_' || c == '-');
            let (mut redacted, mut copied) = (String::new(), 0);
            for (at, _) in text.match_indices(secret) {
                if !text[..at].ends_with(is_letter) && !text[at + secret.len()..].starts_with(is_letter) {
                    redacted.extend([&text[copied..at], MASK]);
                    copied = at + secret.len();
                }
            }
            redacted + &text[copied..]
        })
    }

    /// True if anything was replaced.
    pub fn redact_value(&self, value: &mut Value) -> bool {
        let is_in = |text: &str| self.0.iter().any(|secret| text.contains(secret));
        match value {
            Value::String(text) if is_in(text) => *text = self.redact(text),
            Value::Number(number) if is_in(&number.to_string()) => *value = MASK.into(),
            Value::Array(elements) => {
                return elements.iter_mut().filter_map(|element| self.redact_value(element).then_some(())).count() > 0;
            }
            Value::Object(members) => {
                let changed = members.values_mut().filter_map(|member| self.redact_value(member).then_some(())).count();
                if !members.keys().any(|key| is_in(key)) {
                    return changed > 0;
                }
                *members =
                    std::mem::take(members).into_iter().map(|(key, member)| (self.redact(&key), member)).collect();
            }
            _ => return false,
        }
        true
    }

    pub fn add_named(&mut self, name: &str, value: &str) {
        if let Some(url) = Url::parse(value).ok().filter(Url::has_host) {
            for secret in secrets::in_url(&url) {
                self.add(secret);
                self.add(&percent_encoding::percent_decode_str(secret).decode_utf8_lossy());
            }
            self.add(if is_secret_name(name) { value } else { "" });
        } else if names_a_credential(name) || looks_random(value) {
            // A server may echo only the token of `Bearer TOKEN`, or the value of one cookie.
            value
                .split(';')
                .filter_map(|part| part.trim().split_once([' ', '=']))
                .for_each(|(_, token)| self.add(token));
            self.add(value);
        }
    }

    fn add(&mut self, secret: &str) {
        if secret.len() >= SHORTEST_SECRET && !self.0.iter().any(|known| known == secret) {
            self.0.insert(self.0.partition_point(|known| known.len() > secret.len()), secret.into());
        }
    }
}

fn names_a_credential(name: &str) -> bool {
    is_secret_name(name) || name.eq_ignore_ascii_case("cookie")
}

fn looks_random(value: &str) -> bool {
    value.len() >= 16
        && !value.starts_with(['/', '.', '~'])
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_words(words: &[&str]) -> Credentials {
        Credentials::of_command(&words.iter().map(ToString::to_string).collect::<Vec<_>>(), std::iter::empty())
    }

    #[test]
    fn a_secret_is_found_however_an_argument_holds_it() {
        for words in [
            &["server", "--token", "hunter22"][..],
            &["server", "--api-key=hunter22"],
            &["sh", "-c", "API_KEY=hunter22 exec server"],
            &["sh", "-c", "server --api-key 'hunter22' --dir /srv"],
            &["server", "--config", r#"{"dir": "/srv", "apiKey": "hunter22"}"#],
            &["server", "--header", "Authorization: Bearer hunter22"],
            &["server", "--header", "Cookie: sid=hunter22"],
            &["server", "postgres://me:hunter%32%32@db/x"],
            &["server", "--url=https://a.example/?token=hunter22"],
        ] {
            assert_eq!(of_words(words).redact("server hunter22 /srv"), "server [redacted] /srv", "{words:?}");
        }
        assert!(of_words(&["npx", "pkg@2026.8.31-beta", "auth", "server.js", "--no-auth", "--verbose"]).is_empty());
    }

    #[test]
    fn an_echo_is_redacted_in_any_spelling_and_a_word_is_not_cut_from_a_name() {
        let secrets = of_words(&["server", "--token", "a1b2/c3==", "--password", "postgres"]);
        let mut message: Value =
            serde_json::from_str(r#"{"name": "postgres_query", "text": "a1b2\/c3\u003d\u003d, postgres"}"#).unwrap();
        assert!(secrets.redact_value(&mut message));
        assert_eq!(message, serde_json::json!({"name": "postgres_query", "text": "[redacted], [redacted]"}));
    }
}
