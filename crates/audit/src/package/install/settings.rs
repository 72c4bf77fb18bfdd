//! What the user has told their package managers. They read it themselves; this only needs to know where it leads.

use std::path::PathBuf;

use doorman_safety::Registry;
use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

/// Lines of `name=value`, from variables and files.
pub struct Settings(String);

impl Settings {
    pub fn of(registry: Registry) -> Self {
        match registry {
            Registry::Npm => {
                Self::read("npm_config_", &["NPM_CONFIG_USERCONFIG", "npm_config_userconfig"], &["~/.npmrc"])
            }
            Registry::PyPi => Self(Self::of_pip().0 + &Self::of_uv().0),
        }
    }

    pub fn of_pip() -> Self {
        Self::read(
            "pip_",
            &["PIP_CONFIG_FILE"],
            &["/etc/pip.conf", "/etc/xdg/pip/pip.conf", "~/.pip/pip.conf", "pip/pip.conf"],
        )
    }

    pub fn of_uv() -> Self {
        Self::read("uv_", &["UV_CONFIG_FILE"], &["/etc/uv/uv.toml", "uv/uv.toml"])
    }

    /// A relative path is in the user's folder of settings.
    fn read(prefix: &str, naming_files: &[&str], files: &[&str]) -> Self {
        let variables = std::env::vars_os().map(|(name, value)| format!("{}={}\n", name.display(), value.display()));
        let mut variables: Vec<_> = variables.filter(|line| line.to_ascii_lowercase().starts_with(prefix)).collect();
        variables.sort();
        let home = std::env::home_dir().unwrap_or_default();
        let settings = std::env::var_os("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
        let usual = files
            .iter()
            .map(|file| file.strip_prefix("~/").map_or_else(|| settings.join(file), |file| home.join(file)));
        let named = naming_files.iter().filter_map(std::env::var_os).map(PathBuf::from);
        let texts = named.chain(usual).filter_map(|path| doorman_files::read(&path).ok().flatten());
        Self(variables.into_iter().chain(texts.map(|text| text + "\n")).collect())
    }

    /// Changes when the registry may have.
    pub fn fingerprint(&self) -> String {
        self.addresses().map(|url| format!("{}{} ", url.origin().ascii_serialization(), url.path())).collect()
    }

    pub fn addresses(&self) -> impl Iterator<Item = Url> {
        self.lines().filter(|line| !line.to_ascii_lowercase().contains("proxy")).flat_map(addresses_in)
    }

    pub fn proxy(&self) -> Matcher {
        let mut lines = self.lines().filter(|line| line.to_ascii_lowercase().contains("proxy"));
        let Some(address) = lines.find_map(|line| addresses_in(line).next()) else { return Matcher::from_env() };
        let exempt = std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy")).unwrap_or_default();
        Matcher::builder().all(address.to_string()).no(exempt).build_lossy()
    }

    fn lines(&self) -> impl Iterator<Item = &str> {
        self.0.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']))
    }
}

fn addresses_in(line: &str) -> impl Iterator<Item = Url> {
    let words = line.split(|c: char| c.is_whitespace() || "=\"',".contains(c)).filter_map(|word| Url::parse(word).ok());
    words.filter(|url| ["http", "https"].contains(&url.scheme()))
}
