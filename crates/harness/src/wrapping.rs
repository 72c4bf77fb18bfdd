//! Putting `doorman guard` in front of a server's entry, and taking it away again.

use std::path::{Path, PathBuf};

use doorman_safety::{address::is_secure, credentials::Credentials, secrets};
use serde_json::{Map, Value, json};
use url::Url;

use crate::{
    Harness, Inventory, Launch, Machine, Scope, Server, Transport,
    document::{elements, members},
    entry::{URL_KEYS, split_command},
    guard_line::{self, GuardLine, HEADER_VARIABLE},
    oauth,
    profile::Profile,
    variables::Filling,
};

/// With one of these in a key's name, the harness does something for a URL that the guard would not.
const OF_A_LOGIN: [&str; 7] = ["auth", "header", "token", "scopes", "audience", "account", "request"];
const TYPE_KEYS: [&str; 3] = ["type", "transport", "transportType"];
/// In a `--was`, before the settings of the harness's own login.
const LOGIN: &str = "login=";
const LONGEST_FILE_NAME: usize = 255;

type Fields = Map<String, Value>;

pub struct Wrapper<'a> {
    machine: &'a Machine,
    /// The entries of harnesses that merge layers, here and in the other projects that they know.
    layers: Vec<Server>,
}

pub struct Wrapped {
    pub entry: Value,
    /// A link to Doorman that the entry needs.
    pub stand_in: Option<PathBuf>,
}

impl<'a> Wrapper<'a> {
    pub fn new(inventory: &Inventory, machine: &'a Machine) -> Self {
        let mut layers = inventory.servers.clone();
        layers.retain(|server| server.harness.profile().merges_layers);
        for &harness in Harness::ALL {
            for project in (harness.profile().known_projects)(machine).iter().flat_map(|path| Machine::at(path)) {
                layers.extend(Inventory::read_some(&project, &[harness], None, &|_| true).servers);
            }
        }
        Self { machine, layers }
    }

    /// Refuses an entry that would then fail, or that [`unwrap`] would not give back exactly. Variables are left for the
    /// harness to expand.
    pub fn wrap(
        &self,
        entry: &Value,
        server: &Server,
        program: &str,
        has_a_login: bool,
    ) -> Result<Wrapped, &'static str> {
        let (harness, entry) = (server.harness, &unwrap(entry, server.harness));
        let launch = server
            .read(entry, Filling::WithSecrets, self.machine)
            .map_err(|_| "it only changes an entry in another file")?;
        let whole = server.read(&unwrap(&server.entry, harness), Filling::WithSecrets, self.machine)?;
        if launch.words != whole.words {
            return Err("it takes its arguments from another file");
        }
        if ["HOME", "USERPROFILE", "DOORMAN_HOME"].iter().any(|name| whole.sets(name)) {
            return Err("it sets the home folder, where the guard keeps its pins");
        }
        if program == "doorman" && whole.sets("PATH") {
            return Err("it sets PATH, on which a shared file has to find doorman");
        }
        // Those that are not Doorman's own matter only for HTTPS.
        let is_https = launch.url().is_some_and(|url| url.starts_with("https://"));
        if harness
            .profile()
            .keeps_from_servers
            .iter()
            .any(|name| crate::path_in(name).is_some() && (is_https || name.starts_with("DOORMAN_")))
        {
            return Err(
                "you have set a proxy, an authority or a folder of Doorman's in a variable that the harness would keep from the guard",
            );
        }
        let is_deeper =
            |other: &Server| other.scope == Scope::Project && other.workspace.starts_with(&server.workspace);
        if server.scope == Scope::Project && self.namesakes(server).any(is_deeper) {
            return Err("a file in a subfolder adds to its entry");
        }
        if launch.url().is_some() {
            self.check_url(server, entry, &launch, has_a_login)?;
        } else if !launch.urls.is_empty() {
            return Err("it names more than one target");
        } else if cfg!(unix)
            && server.scope == Scope::User
            && harness.profile().merges_layers
            && !harness.profile().command_is_list
        {
            return self.with_stand_in(entry, server);
        }
        let wrap_as = |was| wrapped(entry, &launch, server, program, was);
        let plain = wrap_as(Vec::new()).ok_or("its keys are not spelt in the usual way")?;
        let exact =
            wrap_as(spellings(entry, &unwrap(&plain, harness))).filter(|exact| unwrap(exact, harness) == *entry);
        Ok(Wrapped { entry: exact.ok_or("uninstall could not give it back exactly")?, stand_in: None })
    }

    /// A project may replace the user's `args`, and would replace the guard's with them.
    fn with_stand_in(&self, entry: &Value, server: &Server) -> Result<Wrapped, &'static str> {
        let program = entry["command"].as_str().ok_or("its keys are not spelt in the usual way")?;
        let link = guard_line::stand_in(&server.name, program, self.machine);
        if server.name.is_empty() || link.iter().any(|part| part.len() > LONGEST_FILE_NAME) {
            return Err("its name or its command cannot be a file's name");
        }
        let mut entry = entry.clone();
        entry["command"] = json!(link.to_string_lossy());
        Ok(Wrapped { entry, stand_in: Some(link) })
    }

    fn namesakes(&self, server: &Server) -> impl Iterator<Item = &Server> {
        self.layers.iter().filter(move |other| {
            other.harness == server.harness && other.name == server.name && other.path != server.path
        })
    }

    fn check_url(
        &self,
        server: &Server,
        entry: &Value,
        launch: &Launch,
        has_a_login: bool,
    ) -> Result<(), &'static str> {
        let (profile, text) = (server.harness.profile(), launch.url().unwrap_or_default());
        let oauth = oauth::members_of(entry);
        let is_of_a_login = |key: &String| {
            key != profile.headers_key
                && !oauth.contains_key(key)
                && OF_A_LOGIN.iter().any(|word| key.to_ascii_lowercase().contains(word))
        };
        // A variable that only the harness has may keep it from parsing here.
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let is_secure = url.as_ref().map_or(text.starts_with("https://"), is_secure);
        Err(if launch.transport == Transport::Ws || (url.is_none() && !is_secure) {
            "the guard speaks only HTTP, and its address is of another kind or is not known here"
        } else if members(entry).any(|(key, _)| is_of_a_login(key)) {
            "the harness logs in to it in a way that the guard cannot"
        } else if !oauth::are_public(&oauth) {
            "its OAuth settings hold a secret or a variable, which the guard's arguments cannot keep"
        } else if !oauth.is_empty() && !has_a_login {
            "the harness logs in to it; run `doorman login` with its name, and then this again"
        } else if launch.urls.len() > 1 || !launch.words.is_empty() {
            "it names more than one target"
        } else if !launch.env.is_empty() || launch.folder.is_some() || !launch.helpers.is_empty() {
            "it has settings that would apply to the guard itself"
        } else if !is_secure && url.as_ref().is_some_and(|url| may_hold_credentials(url, launch)) {
            "the guard sends no credential over plain HTTP"
        } else if self.namesakes(server).next().is_some() {
            "another file adds to its entry, and the harness refuses a mix of a URL and a command"
        } else {
            return Ok(());
        })
    }
}

fn may_hold_credentials(url: &Url, launch: &Launch) -> bool {
    let is_unknown = |value: &String| value.contains(['$', '{']);
    !secrets::in_url(url).is_empty()
        || launch.headers.iter().any(|(name, value)| is_unknown(value) || secrets::is_secret_name(name))
        || !Credentials::of_command(&[], launch.headers.iter()).is_empty()
}

fn wrapped(entry: &Value, launch: &Launch, server: &Server, program: &str, was: Vec<String>) -> Option<Value> {
    let (mut fields, profile) = (entry.as_object()?.clone(), server.harness.profile());
    let mut line = GuardLine { name: Some(server.name.clone()), was, ..GuardLine::default() };
    let mut own = Vec::new();
    if launch.url().is_some() {
        let key = URL_KEYS.into_iter().find(|key| fields.contains_key(*key))?;
        (line.url, line.sse) = (Some(fields[key].as_str()?.into()), launch.transport == Transport::Sse);
        rename(&mut fields, key, "command", Value::Null);
        let variable = |(number, (name, value)): (u32, (&String, &Value))| {
            Some((format!("{HEADER_VARIABLE}{number}"), json!(format!("{name}: {}", value.as_str()?))))
        };
        let env: Fields = (1..).zip(members(&entry[profile.headers_key])).map(variable).collect::<Option<_>>()?;
        if !env.is_empty() {
            rename(&mut fields, profile.headers_key, profile.env_key, env.into());
        }
        let oauth = oauth::members_of(entry);
        if !oauth.is_empty() {
            fields.retain(|key, _| !oauth.contains_key(key));
            line.was.push(format!("{LOGIN}{}", Value::from(oauth)));
        }
        fields.retain(|key, value| match profile.stdio_type {
            Some(stdio) if key == "type" => {
                *value = stdio.into();
                true
            }
            _ => !TYPE_KEYS.contains(&key.as_str()) && key != profile.headers_key,
        });
    } else {
        let arguments = elements(&entry["args"]);
        // Whether a command with a variable and a space in it is one path shows only once it is expanded.
        own = match &entry["command"] {
            Value::String(line) if launch.words.len() > arguments.len() + 1 => {
                shlex::split(line)?.into_iter().map(Value::from).collect()
            }
            Value::Array(words) => words.clone(),
            Value::String(program) => vec![json!(program)],
            _ => return None,
        };
        own.extend_from_slice(arguments);
    }
    let words = [program.to_owned()].into_iter().chain(line.options()).map(Value::from).chain(own);
    set_words(&mut fields, profile, words.collect());
    Some(fields.into())
}

/// What the original says that the plain way of unwrapping does not.
fn spellings(original: &Value, restored: &Value) -> Vec<String> {
    let spelling = |(key, value): (&String, &Value)| match value.as_str() {
        Some(text) if TYPE_KEYS.contains(&key.as_str()) => format!("{key}={text}"),
        Some(line) if key == "command" => format!("{key}={}", shlex::split(line).map_or(1, |words| words.len())),
        _ => key.clone(),
    };
    members(original).filter(|(key, value)| restored.get(key) != Some(value)).map(spelling).collect()
}

/// The entry before it was wrapped, wherever the program was. Any other entry is given back as it is.
pub fn unwrap(entry: &Value, harness: Harness) -> Value {
    let (profile, Some(mut fields)) = (harness.profile(), entry.as_object().cloned()) else { return entry.clone() };
    let command = entry["command"].as_str().map(|command| split_command(command.into(), true)).unwrap_or_default();
    let mut values: Vec<_> = command.into_iter().map(Value::from).collect();
    values.extend(elements(&entry["command"]).iter().chain(elements(&entry["args"])).cloned());
    let words: Vec<_> =
        values.iter().map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into)).collect();
    if let Some(line) = entry["command"].as_str().and_then(|link| GuardLine::of_stand_in(link.as_ref(), [].into_iter()))
    {
        fields["command"] = json!(line.command[0]);
        return fields.into();
    }
    let is_doorman = words.first().and_then(|word| Path::new(word).file_stem()).is_some_and(|stem| stem == "doorman");
    let Some(line) = GuardLine::of_words(&words).filter(|_| is_doorman) else { return entry.clone() };
    let mut own = values.split_off(values.len() - line.command.len());
    if let Some(count) = line.was.iter().find_map(|was| was.strip_prefix("command=")?.parse().ok())
        && let Some(start) = line.command.get(..count).filter(|start| !start.is_empty())
    {
        let quoted: Vec<_> =
            start.iter().map(|word| if word.contains(' ') { format!("\"{word}\"") } else { word.clone() }).collect();
        own.splice(..count, [json!(quoted.join(" "))]);
    }
    match &line.url {
        None => set_words(&mut fields, profile, own),
        Some(url) => restore_url(&mut fields, profile, url, &line),
    }
    for was in &line.was {
        if let Some(settings) = was.strip_prefix(LOGIN) {
            fields.extend(oauth::members_of(&serde_json::from_str(settings).unwrap_or_default()));
        }
        match was.split_once('=') {
            Some((key, text)) if TYPE_KEYS.contains(&key) => drop(fields.insert(key.into(), text.into())),
            None if fields.contains_key(was) => {}
            None if was == "args" => drop(fields.insert(was.clone(), json!([]))),
            None if was == profile.headers_key || was == profile.env_key => drop(fields.insert(was.clone(), json!({}))),
            _ => {}
        }
    }
    fields.into()
}

fn restore_url(fields: &mut Fields, profile: &Profile, url: &str, line: &GuardLine) {
    let key = URL_KEYS.into_iter().find(|key| line.was.iter().any(|was| was == key));
    rename(fields, "command", key.unwrap_or("url"), url.into());
    fields.shift_remove("args");
    if fields.contains_key("type") || (line.sse && profile.stdio_type.is_none()) {
        fields.insert("type".into(), if line.sse { profile.sse_type } else { profile.http_type }.into());
    }
    let Some(Value::Object(env)) = fields.get(profile.env_key).cloned() else { return };
    let (lines, others): (Fields, Fields) = env.into_iter().partition(|(name, _)| name.starts_with(HEADER_VARIABLE));
    if !lines.is_empty() {
        let headers = lines.values().filter_map(|line| guard_line::header(line.as_str()?)).collect();
        rename(fields, profile.env_key, profile.headers_key, headers);
        if !others.is_empty() {
            fields.insert(profile.env_key.into(), others.into());
        }
    }
}

/// The new key takes the old one's place.
fn rename(fields: &mut Fields, old: &str, new: &str, value: Value) {
    fields.shift_remove(new);
    let place = fields.keys().position(|key| key == old).unwrap_or(fields.len());
    fields.shift_remove(old);
    fields.shift_insert(place, new.into(), value);
}

fn set_words(fields: &mut Fields, profile: &Profile, mut words: Vec<Value>) {
    if profile.command_is_list {
        fields["command"] = words.into();
        return;
    }
    fields["command"] = words.remove(0);
    if words.is_empty() {
        fields.shift_remove("args");
    } else if fields.contains_key("args") {
        fields["args"] = words.into();
    } else {
        let place = fields.keys().position(|key| key == "command").unwrap_or_default() + 1;
        fields.shift_insert(place, "args".into(), words.into());
    }
}
