//! What an entry says of its OAuth client. Each harness spells that in its own way.

use doorman_safety::secrets::is_secret_name;
use serde_json::{Map, Value};

use crate::{
    Server,
    document::{elements, members},
    wrapping::unwrap,
};

const KEYS: [&str; 5] = ["oauth", "auth", "scopes", "oauth_resource", "oauthScopes"];

#[derive(Default)]
pub struct OAuthSettings {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub redirect: Option<String>,
    pub scopes: Vec<String>,
}

/// The members of an entry that are only for the harness's own login.
pub(crate) fn members_of(entry: &Value) -> Map<String, Value> {
    members(entry)
        .filter(|(key, _)| KEYS.contains(&key.as_str()))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

/// Whether they could stand on a command line, which others can read and in which a harness fills in variables.
pub(crate) fn are_public(settings: &Map<String, Value>) -> bool {
    let has_a_secret = settings.values().flat_map(members).any(|(key, _)| is_secret_name(key));
    !has_a_secret && !Value::from(settings.clone()).to_string().contains(['$', '%'])
}

impl Server {
    pub fn oauth(&self) -> OAuthSettings {
        let (own, mut found) = (members_of(&unwrap(&self.entry, self.harness)), OAuthSettings::default());
        for (key, value) in own.iter().chain(own.values().flat_map(members)) {
            // A variable is the harness's to fill in.
            let text = value.as_str().filter(|text| !text.contains(['$', '{'])).map(str::to_owned);
            match key.to_ascii_lowercase().replace('_', "").as_str() {
                "clientid" => found.client_id = text,
                "clientsecret" => found.client_secret = text,
                "redirecturi" => found.redirect = text,
                "callbackport" => {
                    found.redirect = value.as_u64().map(|port| format!("http://localhost:{port}/callback"))
                }
                "scope" | "scopes" | "oauthscopes" => {
                    let lines = elements(value).iter().chain([value]).filter_map(Value::as_str);
                    found.scopes = lines.flat_map(str::split_whitespace).map(Into::into).collect();
                }
                _ => {}
            }
        }
        found
    }
}
