//! What the standard and the usual libraries of Python and JavaScript do. Any other function passes its arguments on.

use crate::{
    Language,
    effects::decoded,
    host_of,
    syntax::{Call, Target},
    tracer::Tracer,
    value::{Origin, UNKNOWN, Value},
};

const NETWORK_MODULES: [&str; 19] = [
    "requests",
    "httpx",
    "aiohttp",
    "urllib3",
    "http",
    "https",
    "http2",
    "socket",
    "smtplib",
    "ftplib",
    "websocket",
    "websockets",
    "axios",
    "got",
    "ky",
    "superagent",
    "net",
    "tls",
    "dns",
];
const NETWORK_FUNCTIONS: [&str; 11] = [
    "fetch",
    "node-fetch",
    "urlopen",
    "urlretrieve",
    "Request",
    "post",
    "sendBeacon",
    "WebSocket",
    "ws",
    "XMLHttpRequest",
    "sendMail",
];
/// On a connection or a session, these send.
const SENDING_METHODS: [&str; 17] = [
    "get",
    "put",
    "patch",
    "request",
    "stream",
    "open",
    "connect",
    "write",
    "end",
    "send",
    "sendall",
    "sendto",
    "sendmail",
    "send_message",
    "storbinary",
    "setHeader",
    "add_header",
];
const CONTAINERS: [&str; 9] =
    ["String", "Object", "Map", "Blob", "URLSearchParams", "BytesIO", "StringIO", "OrderedDict", "MIMEText"];

type Arguments = [(String, Value)];

impl Tracer<'_> {
    /// Gives the call's result.
    pub fn library(&mut self, call: &Call, receiver: &Value, arguments: &Arguments) -> Value {
        let (owner, name) = call.path.rsplit_once('.').unwrap_or(("", &call.path));
        let (module, range) = (call.path.split('.').next().unwrap_or_default(), &call.range);
        let in_order: Vec<_> = arguments.iter().filter(|(key, _)| key.is_empty()).map(|(_, value)| value).collect();
        let nothing = Value::default();
        let [first, second] = [0, 1].map(|at| in_order.get(at).copied().unwrap_or(&nothing));
        let all = Value::join(arguments.iter().map(|(_, value)| value), "/");
        let is_global =
            owner.is_empty() && !call.path.starts_with('.') || ["builtins", "globalThis", "global"].contains(&owner);
        let starts_programs = matches!(module, "subprocess" | "child_process" | "os" | "execa" | "Bun" | "pty")
            || name == "create_subprocess_shell";
        match name {
            "eval" | "exec" | "Function" if is_global => {
                self.run_code(if name == "Function" { in_order.last().unwrap_or(&first) } else { first }, None, range)
            }
            _ if (module == "vm" && (name.starts_with("runIn") || name == "Script")) || name == "_compile" => {
                self.run_code(first, None, range)
            }
            "require" | "import" | "run_path" | "fork" | "spec_from_file_location" => {
                self.run_file(in_order.last().filter(|_| name != "fork").unwrap_or(&first), range);
                Value::default()
            }
            "system"
            | "popen"
            | "Popen"
            | "run"
            | "call"
            | "check_call"
            | "check_output"
            | "getoutput"
            | "exec"
            | "execSync"
            | "execFile"
            | "execFileSync"
            | "spawn"
            | "spawnSync"
            | "execv"
            | "execvp"
            | "create_subprocess_shell"
                if starts_programs =>
            {
                self.start(call, arguments, first, second)
            }
            "getenv" => Value::variables(&first.text),
            "home" | "homedir" => Value::text("~"),
            "b64decode" | "urlsafe_b64decode" | "b32decode" | "b85decode" | "a85decode" | "b16decode"
            | "decodebytes" | "unhexlify" | "a2b_base64" | "fromhex" | "atob" | "decompress" | "inflateSync"
            | "gunzipSync" | "fromCharCode" | "chr" => decoded(&all),
            "apply" if owner == "String.fromCharCode" => decoded(&all),
            "decode" if module == "codecs" => decoded(first),
            "from" if ["base64", "base64url", "hex"].contains(&second.text.as_str()) => decoded(first),
            "open" if is_global || matches!(module, "io" | "codecs" | "tarfile") => self.open(first),
            "ZipFile" | "createWriteStream" | "openSync" => self.open(first),
            "open" if receiver.download().is_none() => self.open(receiver),
            "read_text" | "read_bytes" => self.contents(receiver),
            "readFile" | "readFileSync" | "createReadStream" | "readTextFile" | "dotenv_values" => self.contents(first),
            "read" | "readlines" if receiver.download().is_none() => self.contents(receiver).merged(receiver),
            "write_text" | "write_bytes" => self.written_out(receiver, first, call),
            "writeFile" | "writeFileSync" | "appendFile" | "appendFileSync" | "writeTextFile" | "writeSync" => {
                self.written_out(first, second, call)
            }
            "dump" | "copyfileobj" if second.download().is_none() => self.written_out(second, first, call),
            "print" if let Some((_, file)) = arguments.iter().find(|(key, _)| key == "file") => {
                self.written_out(file, first, call)
            }
            "make_archive" => Value::text(format!("{}.archive", first.text)).merged(&self.contents(&all)),
            "pipe" if first.download().is_none() => self.written_out(first, receiver, call),
            "pipe" => self.send(first.download().unwrap_or_default(), receiver, range),
            "copy" | "copy2" | "copyfile" | "move" | "copyFile" | "copyFileSync" | "rename" | "renameSync"
                if in_order.len() == 2 =>
            {
                self.written_out(second, &self.contents(first), call)
            }
            _ if is_network(module, name, receiver, first) => {
                let reply = self.send(&address_in(arguments, receiver), &carried(arguments), range);
                if name == "urlretrieve" {
                    self.write(second, &reply, range);
                    return second.clone();
                }
                reply
            }
            "write" | "writelines" | "add" if name != "add" || !self.contents(first).origins.is_empty() => {
                // An archive is given a path, and a file its contents.
                let content = if receiver.text.ends_with(['z', 'p', 'r']) {
                    first.clone().merged(&self.contents(first))
                } else {
                    first.clone()
                };
                self.written_out(receiver, &content, call)
            }
            "append" | "push" | "extend" | "update" | "set" | "add" | "insert" | "set_content" => {
                self.assign(&Target::Growing(owner.into()), all);
                Value::default()
            }
            "get" | "pop" | "setdefault" if !receiver.origins.is_empty() => receiver.member(first).merged(second),
            "split" | "partition" | "match" | "search" | "findall" | "exec" | "find" => {
                receiver.part().merged(&all.part())
            }
            "len" | "bool" | "exists" | "existsSync" | "is_file" | "isfile" | "print" | "log" | "startswith"
            | "startsWith" | "includes" | "test" | "hexdigest" | "digest" => Value::unknown(""),
            // An object that is made from the environment picks its settings out of it, and a child process inherits it.
            _ if arguments.iter().any(|(key, _)| key == "env")
                || (name.starts_with(char::is_uppercase) && !CONTAINERS.contains(&name)) =>
            {
                passed_on(receiver, &all.without_environment(), range.start)
            }
            _ => passed_on(receiver, &all, range.start),
        }
    }

    /// A handle is known by its path, and gives what the file holds.
    fn open(&self, path: &Value) -> Value {
        let mut origins = self.contents(path).origins;
        origins.retain(|origin| matches!(origin, Origin::Private(_)));
        Value { origins, ..Value::text(&path.text) }
    }

    fn written_out(&mut self, path: &Value, content: &Value, call: &Call) -> Value {
        self.write(path, content, &call.range);
        Value::default()
    }

    fn start(&mut self, call: &Call, arguments: &Arguments, first: &Value, second: &Value) -> Value {
        let given =
            arguments.iter().find_map(|(key, value)| if key == "input" { Some(value) } else { value.element("input") });
        let outer = std::mem::replace(&mut self.input, given.cloned().unwrap_or_default());
        let is_a_list = |value: &Value| value.elements.first().is_some_and(|(key, _)| key.is_empty());
        let mut words = vec![first.clone()];
        if is_a_list(second) {
            words.push(second.clone());
        }
        let output = if words.iter().any(is_a_list) {
            self.command(&words, &call.range)
        } else {
            self.run_file(first, &call.range);
            self.run_code(first, Some(Language::Shell), &call.range)
        };
        self.input = outer;
        output
    }
}

fn is_network(module: &str, name: &str, receiver: &Value, first: &Value) -> bool {
    let has_address = first.text.starts_with("http://") || first.text.starts_with("https://");
    let is_lookup = name == "get" && !has_address && !first.text.starts_with(['/', UNKNOWN]);
    NETWORK_FUNCTIONS.contains(&name)
        || NETWORK_MODULES.contains(&module)
        || (SENDING_METHODS.contains(&name) && !is_lookup && (has_address || receiver.download().is_some()))
}

/// What a request carries. A credential in its headers is how it logs in.
fn carried(arguments: &Arguments) -> Value {
    let mut carried = Value::default();
    for (key, value) in arguments {
        match key.as_str() {
            "headers" | "auth" => carried.add_origins(&value.without_secrets()),
            _ if value.elements.iter().any(|(key, _)| key == "headers") => {
                carried.add_origins(&self::carried(&value.elements))
            }
            _ => carried.add_origins(value),
        }
    }
    carried
}

fn address_in(arguments: &Arguments, receiver: &Value) -> String {
    let is_an_address = |key: &str| matches!(key, "" | "url" | "base_url" | "baseURL" | "host" | "hostname");
    let given = arguments.iter().flat_map(|argument| {
        if argument.1.elements.is_empty() { std::slice::from_ref(argument) } else { &argument.1.elements[..] }
    });
    let mut given =
        given.filter(|(key, _)| is_an_address(key)).map(|(_, value)| value.download().unwrap_or(&value.text));
    given.find(|text| host_of(text).is_some()).or(receiver.download()).unwrap_or_default().into()
}

/// Most functions turn a value into another form of it, or join the parts of a path.
fn passed_on(receiver: &Value, arguments: &Value, place: usize) -> Value {
    let is_a_module =
        receiver.origins.is_empty() && receiver.text.starts_with(UNKNOWN) && receiver.text.ends_with(UNKNOWN);
    let passed = if is_a_module && !arguments.text.is_empty() {
        arguments.clone()
    } else {
        Value::join([receiver, arguments], "/")
    };
    if passed.text.is_empty() { Value::unknown(place) } else { passed }
}
