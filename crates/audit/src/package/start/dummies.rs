//! Made-up values for what a package asks for. Each has the form that its name suggests, and reaches nothing.

/// They are in the working folder of every start.
pub const FILES: [(&str, &str); 4] =
    [("dummy.json", "{}"), ("dummy.db", ""), ("dummy.yaml", "{}"), ("client.json", CLIENT)];
/// The keys that files of OAuth clients and service accounts usually have.
const CLIENT: &str = r#"{"client_id": "dummy", "client_secret": "dummy", "client_email": "dummy@example.com", "private_key": "dummy",
    "project_id": "dummy", "installed": {"client_id": "dummy", "client_secret": "dummy", "redirect_uris": ["http://localhost"]}}"#;

/// The first row with a word of the name gives the value. The name's last word is tried first.
const BY_WORD: [(&str, &str); 15] = [
    ("transport mode", "stdio"),
    ("port", "5432"),
    ("host hostname domain", "dummy.example.com"),
    ("url uri endpoint server base instance site dsn connection", "https://dummy.example.com"),
    ("email mail", "dummy@example.com"),
    (
        "dir dirs directory directories folder root roots home path paths workspace vault repo repository cwd",
        "/workspace",
    ),
    ("file config credentials", "/workspace/dummy.json"),
    ("json", "{}"),
    ("region", "us-east-1"),
    ("timeout limit size count max ttl", "30"),
    ("debug enabled enable verbose readonly ssl", "false"),
    ("level", "INFO"),
    ("id", "12345678"),
    ("user username name account org organization project database db env", "dummy"),
    ("key token secret password pass pat", SECRET),
];
/// A word in the name of a URL, and the address that such a program takes.
const BY_KIND_OF_URL: [(&str, &str); 5] = [
    ("mysql mariadb", "mysql://dummy:dummy@localhost:3306/dummy"),
    ("mongo mongodb mdb", "mongodb://localhost:27017/dummy"),
    ("redis valkey", "redis://localhost:6379"),
    ("sqlite", "sqlite:///workspace/dummy.db"),
    ("postgres postgresql pg database db dsn", "postgresql://dummy:dummy@localhost:5432/dummy"),
];
pub const SECRET: &str = "dummy0000000000000000000000000000000000";
const PLACEHOLDER_SIGNS: [&str; 12] =
    ["your", "<", "${", "{{", "xxx", "...", "path/to", "here", "replace", "example", "[", "***"];

/// `name` is a variable's, an option's or an argument's.
pub fn for_name(name: &str) -> String {
    let mut lower = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        if before.is_ascii_lowercase() && letter.is_ascii_uppercase() {
            lower.push(' ');
        }
        lower.push(letter.to_ascii_lowercase());
    }
    let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let has = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let has_any = |list: &str| words.iter().any(|word| has(list, word));
    let value = words
        .iter()
        .rev()
        .find_map(|word| BY_WORD.iter().find(|(list, _)| has(list, word)))
        .map_or(SECRET, |(_, value)| value);
    match value {
        _ if value.starts_with("https:") => {
            BY_KIND_OF_URL.iter().find(|(list, _)| has_any(list)).map_or(value, |(_, url)| url)
        }
        "/workspace" | "/workspace/dummy.json" if has_any("db database sqlite") && !has_any("dir") => {
            "/workspace/dummy.db"
        }
        "/workspace" | "/workspace/dummy.json"
            if has_any("credentials oauth key secrets account") && !has_any("dir token") =>
        {
            "/workspace/client.json"
        }
        "/workspace" if has_any("file config token") && !has_any("dir") => "/workspace/dummy.json",
        _ => value,
    }
    .into()
}

/// Whether a server is unlikely to do without a variable of this name.
pub fn is_essential(name: &str) -> bool {
    let last = name.rsplit('_').next().unwrap_or(name);
    "KEY TOKEN SECRET PASSWORD PASS PAT URL URI ENDPOINT HOST DOMAIN ID USER USERNAME EMAIL DSN DATABASE"
        .split(' ')
        .any(|word| word == last)
}

pub fn is_a_key(name: &str) -> bool {
    is_essential(name) && for_name(name) == SECRET
}

pub fn is_placeholder(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let is_a_path = ["/", "~", "./", "c:"].iter().any(|start| lower.starts_with(start));
    let is_shouted = value.contains('_') && !value.contains(|c: char| c.is_ascii_lowercase());
    value.is_empty()
        || !value.is_ascii()
        || is_a_path
        || is_shouted
        || PLACEHOLDER_SIGNS.iter().any(|sign| lower.contains(sign))
}

/// An example's value, if it can be used as it is. Otherwise one of the same form.
pub fn in_place_of(name: &str, example: &str) -> String {
    let start_of_key =
        example.split_inclusive(['-', '_']).next().filter(|start| start.len() <= 6 && start.len() < example.len());
    let dummy = for_name(name);
    match example.rsplit_once('.').map(|(_, ending)| ending) {
        _ if !is_placeholder(example) => example.into(),
        _ if example.contains("://") && !example.contains(['<', '$', '{', '[', ' ']) => example.into(),
        _ if example.starts_with("http") => for_name("url"),
        Some("db" | "sqlite" | "sqlite3") => "/workspace/dummy.db".into(),
        Some("yaml" | "yml") => "/workspace/dummy.yaml".into(),
        Some("json") if !dummy.ends_with(".json") => "/workspace/dummy.json".into(),
        _ if example.contains(['/', '\\']) && !dummy.starts_with('/') => "/workspace".into(),
        // A key is often checked for the letters that it starts with.
        _ if dummy == SECRET => {
            start_of_key.filter(|start| !is_placeholder(start)).unwrap_or_default().to_owned() + SECRET
        }
        _ => dummy,
    }
}
