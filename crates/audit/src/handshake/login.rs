//! For a server that we hold credentials for: how it treats a client without them, and how that client would log in.

use doorman_mcp::{
    Endpoint, Members, Reply, Request,
    http::{Http, read_body},
    member, pace,
    session::{Connection, Lifecycle, Wire},
    sse,
};
use doorman_tape::{Step, Tape, protocol::Revision};
use serde_json::json;
use url::Url;

use super::Client;

const RESOURCE_MEMBERS: [&str; 3] = ["resource", "authorization_servers", "scopes_supported"];
const AUTHORIZATION_MEMBERS: [&str; 7] = [
    "issuer",
    "authorization_endpoint",
    "token_endpoint",
    "registration_endpoint",
    "code_challenge_methods_supported",
    "client_id_metadata_document_supported",
    "authorization_response_iss_parameter_supported",
];

impl Client {
    pub(super) async fn check_login(&mut self, connection: &Connection, http: &Http) {
        if !http.endpoint.headers.contains_key("authorization") {
            return;
        }
        let opening = match (&connection.wire, &self.lifecycle) {
            (Wire::Sse(_), _) => sse::stream_request(),
            (_, Lifecycle::Stateless) => connection.request(&self.lifecycle, "server/discover", json!({})),
            _ => connection.initialize(Revision::LAST_WITH_HANDSHAKE),
        };
        let anonymous = Request { is_anonymous: true, ..opening };
        let Some(refusal) = self.try_login(Step::NoCredentials, http, &anonymous).await else { return };
        if !matches!(refusal.status, Some(401 | 403)) {
            return;
        }
        self.try_login(Step::WrongToken, http, &anonymous.with_header("authorization", "Bearer doorman-check-invalid"))
            .await;

        let url = http.url();
        let linked = refusal.headers.get("www-authenticate").and_then(|challenge| metadata_link(challenge));
        let well_known =
            [inserted(&url, "oauth-protected-resource"), url.join("/.well-known/oauth-protected-resource").ok()];
        let places = [linked].into_iter().chain(well_known).flatten().collect();
        let resource = self.first_document(Step::ResourceMetadata, http, places, &RESOURCE_MEMBERS).await;
        let Some(issuer) = resource.as_ref().and_then(first_issuer) else { return };
        let appended =
            format!("{}/.well-known/openid-configuration", issuer.as_str().trim_end_matches('/')).parse().ok();
        let places =
            [inserted(&issuer, "oauth-authorization-server"), inserted(&issuer, "openid-configuration"), appended];
        self.first_document(
            Step::AuthorizationMetadata,
            http,
            places.into_iter().flatten().collect(),
            &AUTHORIZATION_MEMBERS,
        )
        .await;
    }

    async fn try_login(&mut self, step: Step, http: &Http, request: &Request) -> Option<Reply> {
        let outcome = pace::timeout(self.short_timeout(), http.exchange(request)).await.ok()?;
        self.recorder.brief(step, None, request, &outcome);
        outcome.ok()
    }

    /// Fetches from each place in turn until one has the document. No credential goes with these requests.
    async fn first_document(
        &mut self,
        step: Step,
        server: &Http,
        mut places: Vec<Url>,
        kept: &[&str],
    ) -> Option<Reply> {
        places.dedup();
        for url in places.into_iter().filter(|url| server.permits(url)) {
            let fetch = async {
                let http = server.beside(Endpoint::anonymous(url.clone(), server.endpoint.reach))?;
                read_body(http.send(url.clone(), &Request::default().with_header("accept", "application/json")).await?)
                    .await
            };
            let reply = pace::timeout(self.short_timeout(), fetch).await.ok().and_then(Result::ok).unwrap_or_default();
            self.recorder.document(step, &url, &reply, kept);
            if reply.status == Some(200) && reply.message.is_some() {
                return Some(reply);
            }
        }
        None
    }
}

fn metadata_link(challenge: &str) -> Option<Url> {
    let mut parameters = http_auth::ChallengeParser::new(challenge).flatten().flat_map(|challenge| challenge.params);
    parameters.find(|(name, _)| name.eq_ignore_ascii_case("resource_metadata"))?.1.to_unescaped().parse().ok()
}

/// RFC 8414 and RFC 9728 put the well-known name between the host and the path.
fn inserted(url: &Url, name: &str) -> Option<Url> {
    url.join(&format!("/.well-known/{name}{}", url.path().trim_end_matches('/'))).ok()
}

fn first_issuer(metadata: &Reply) -> Option<Url> {
    let members: Members<'_> = serde_json::from_str(metadata.message.as_ref()?.get()).ok()?;
    member::<Vec<String>>(&members, "authorization_servers")?.first()?.parse().ok()
}

/// The `WWW-Authenticate` of an audit that failed for want of a login. It may be empty.
pub fn login_challenge(tape: &Tape) -> Option<&str> {
    tape.turns.last().filter(|end| end.step == Step::End && end.fault.is_some() && tape.header.model.is_none())?;
    let refusal = tape.turns.iter().rev().find(|turn| matches!(turn.status, Some(401 | 403)))?;
    refusal.headers.get("www-authenticate").map(String::as_str).or((refusal.status == Some(401)).then_some(""))
}
