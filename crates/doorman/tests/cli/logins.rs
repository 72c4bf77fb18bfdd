//! Kept logins, against a mock issuer whose refresh tokens are good once. `curl` is the browser.

use std::{
    collections::HashMap,
    fs,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::RawQuery,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Redirect},
    routing::{get, post},
};
use doorman_fixtures::{lending::Lending, replay::Replay, serve};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{
    DOORMAN, Desk, Run,
    guard::{Client, runtime},
};

#[derive(Default)]
struct Issuer {
    origin: String,
    /// Only the latest tokens are good.
    serial: u32,
    has_expired: bool,
    scopes: String,
    clients: Vec<String>,
    refreshes: u32,
}

struct Office {
    desk: Desk,
    url: String,
    issuer: Arc<Mutex<Issuer>>,
    _runtime: Runtime,
}

fn fields(form: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(form.as_bytes()).into_owned().collect()
}

fn router(issuer: &Arc<Mutex<Issuer>>) -> Router {
    let [for_resource, for_metadata, for_page, for_token, for_server] = [(); 5].map(|()| issuer.clone());
    let resource = async move || {
        let origin = &for_resource.lock().unwrap().origin;
        Json(json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]}))
    };
    let metadata = async move || {
        let origin = &for_metadata.lock().unwrap().origin;
        let [page, token, register] = ["page", "token", "register"].map(|path| format!("{origin}/{path}"));
        Json(json!({"issuer": origin, "authorization_endpoint": page, "token_endpoint": token,
            "registration_endpoint": register, "response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}))
    };
    let page = async move |RawQuery(query): RawQuery| {
        let (asked, mut issuer) = (fields(&query.unwrap()), for_page.lock().unwrap());
        issuer.scopes.clone_from(&asked["scope"]);
        issuer.clients.push(asked["client_id"].clone());
        Redirect::to(&format!("{}?code=a&state={}", asked["redirect_uri"], asked["state"]))
    };
    let token = async move |form: String| {
        let (form, mut issuer) = (fields(&form), for_token.lock().unwrap());
        if let Some(token) = form.get("refresh_token") {
            issuer.refreshes += 1;
            if *token != format!("refresh-{}", issuer.serial) || form["resource"] != format!("{}/mcp", issuer.origin) {
                return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"})));
            }
        }
        (issuer.serial, issuer.has_expired) = (issuer.serial + 1, false);
        let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-{}", issuer.serial));
        (StatusCode::OK, Json(json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer"})))
    };
    let library = Replay::new(Lending::Honest.catalog()).with_tools(|_, _| json!({"content": []}));
    let server = async move |headers: HeaderMap, message: String| {
        let issuer = for_server.lock().unwrap();
        let refuse = |status, challenge: &'static str| (status, [("www-authenticate", challenge)]).into_response();
        let sent = headers.get("authorization");
        if issuer.has_expired || sent.is_none_or(|sent| *sent != format!("Bearer access-{}", issuer.serial)) {
            refuse(StatusCode::UNAUTHORIZED, r#"Bearer scope="read""#)
        } else if message.contains("count_copies") && !issuer.scopes.contains("count") {
            refuse(StatusCode::FORBIDDEN, r#"Bearer error="insufficient_scope", scope="count""#)
        } else {
            library.http_reply(&message)
        }
    };
    Router::new()
        .route("/.well-known/oauth-protected-resource/mcp", get(resource))
        .route("/.well-known/oauth-authorization-server", get(metadata))
        .route("/register", post(async || Json(json!({"client_id": "registered", "redirect_uris": []}))))
        .route("/page", get(page))
        .route("/token", post(token))
        .route("/mcp", post(server))
}

fn office() -> Office {
    let (desk, runtime, issuer) = (Desk::new(), runtime(), Arc::<Mutex<Issuer>>::default());
    let origin = runtime.block_on(serve(router(&issuer)));
    let url = format!("{origin}/mcp");
    issuer.lock().unwrap().origin = origin;
    desk.declare(json!({"library": {"type": "http", "url": url}}));
    desk.write("~/browser", "#!/bin/sh\nexec curl --silent --location --output /dev/null \"$1\"\n");
    fs::set_permissions(desk.path("~/browser"), fs::Permissions::from_mode(0o755)).unwrap();
    Office { desk, url, issuer, _runtime: runtime }
}

impl Office {
    fn command(&self, program: &str) -> Command {
        let mut command = self.desk.command(program);
        command.env("BROWSER", self.desk.path("~/browser")).env("DOORMAN_KEYCHAIN", "off");
        command
    }

    fn doorman(&self, arguments: &str) -> Run {
        self.desk.run(self.command(DOORMAN).args(arguments.split(' ')))
    }

    fn guard(&self) -> Client {
        Client::started(self.command(DOORMAN).args(["guard", &self.url]))
    }

    /// How many times a browser was opened, and how many times a token was refreshed.
    fn counts(&self) -> (usize, u32) {
        let issuer = self.issuer.lock().unwrap();
        (issuer.clients.len(), issuer.refreshes)
    }
}

fn refusal_at_start(office: &Office) -> String {
    office.guard().reply("initialize", json!({}))["error"]["message"].to_string()
}

#[test]
fn one_login_serves_every_command_and_no_start_opens_a_browser() {
    let office = office();
    assert!(refusal_at_start(&office).contains(&format!("doorman login {}", office.url)));
    office.doorman("scan").assert(3, "doorman login library");
    assert_eq!(office.counts(), (0, 0));

    let kept = office.doorman("login library").stdout;
    let file = kept.rsplit_once("kept in ").unwrap_or_else(|| panic!("{kept}")).1.trim_end_matches(['.', '\n']);
    assert_eq!(fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    office.guard().open();
    office.doorman("scan").assert(0, "1 server");
    office.issuer.lock().unwrap().has_expired = true;
    office.doorman("report library --out out").assert(0, "3 tools");
    assert!(!office.desk.read("out/transcripts.jsonl").contains("access-"));
    assert_eq!(office.counts(), (1, 1));
    // The same server at another address gets no token.
    office.doorman(&format!("report {}?other", office.url)).assert(3, "login");

    office.doorman("logout library").assert(0, "Forgot");
    assert!(fs::metadata(file).is_err() && refusal_at_start(&office).contains("doorman login"));
}

#[test]
fn twenty_guards_refresh_once_and_a_refused_refresh_is_not_repeated() {
    let office = office();
    office.doorman("login library").assert(0, "Logged in");
    office.issuer.lock().unwrap().has_expired = true;
    std::thread::scope(|scope| (0..20).for_each(|_| drop(scope.spawn(|| office.guard().open()))));
    assert_eq!(office.counts(), (1, 1));

    office.issuer.lock().unwrap().serial += 1;
    assert!((0..2).all(|_| refusal_at_start(&office).contains("the login has ended")));
    assert_eq!(office.counts(), (1, 2));
}

#[test]
fn an_entry_with_a_client_is_wrapped_once_it_has_a_login_and_a_call_can_widen_that() {
    let office = office();
    office.desk.declare(json!({"library": {"type": "http", "url": office.url, "oauth": {"clientId": "ours"}}}));
    let entry =
        || serde_json::from_str::<Value>(&office.desk.read(".mcp.json")).unwrap()["mcpServers"]["library"].take();
    let before = entry();
    office.doorman("install --guard").assert(0, "run `doorman login`");
    office.doorman("login library").assert(0, "Logged in");
    office.doorman("install --guard").assert(0, "");
    let words: Vec<String> = serde_json::from_value(entry()["args"].take()).unwrap();
    for _ in 0..2 {
        let mut guard = Client::started(office.command(DOORMAN).args(&words));
        guard.open();
        assert_eq!(guard.ask("tools/call", json!({"name": "count_copies"})), json!({"content": []}));
    }
    let issuer = office.issuer.lock().unwrap();
    assert_eq!(json!([issuer.scopes, issuer.clients]), json!(["count read", ["ours", "ours"]]));
    office.doorman("uninstall").assert(0, "");
    assert_eq!(entry(), before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_login_goes_to_the_keychain_where_there_is_one() {
    let office = office();
    let steps = r#"
        printf pass | gnome-keyring-daemon --unlock --components=secrets >/dev/null
        doorman login library
        grep -r access- ~/.doorman && exit 9
        doorman report library
        doorman logout library
        ! doorman report library"#;
    let mut session = office.command("dbus-run-session");
    session.env_remove("DOORMAN_KEYCHAIN").env("XDG_RUNTIME_DIR", office.desk.path("~/"));
    office.desk.run(session.args(["sh", "-ec", steps])).assert(0, "kept in the system's keychain");
}
