//! What common programs do with their input and their arguments.

use std::ops::Range;

use crate::{
    Act, Language, Private,
    effects::decoded,
    host_of,
    syntax::Target,
    tracer::Tracer,
    value::{Origin, UNKNOWN, Value},
};

/// The value after one of these is used by the program itself, and not sent.
const OWN_USE: [&str; 12] =
    ["-x", "--exclude", "-F", "-i", "-e", "-o", "--key", "--cert", "--cacert", "--netrc-file", "--config", "--output"];

/// A command's words after its program.
struct Arguments<'w>(&'w [Value]);

impl<'w> Arguments<'w> {
    fn has(&self, flags: &[&str]) -> bool {
        self.0.iter().any(|word| flags.contains(&word.text.as_str()))
    }

    /// The value of an option. Its letter may end a cluster, as in `-sSo FILE`.
    fn after(&self, letter: char, names: &[&str]) -> Option<Value> {
        self.0.iter().enumerate().find_map(|(at, word)| {
            let (name, attached) =
                word.text.split_once('=').map_or((word.text.as_str(), None), |(name, rest)| (name, Some(rest)));
            let is_cluster = name
                .strip_prefix('-')
                .is_some_and(|rest| rest.ends_with(letter) && rest.chars().all(char::is_alphabetic));
            match attached {
                _ if !is_cluster && !names.contains(&name) => None,
                Some(rest) => Some(Value { text: rest.into(), ..word.clone() }),
                None => self.0.get(at + 1).cloned(),
            }
        })
    }

    fn operands(&self) -> impl DoubleEndedIterator<Item = &'w Value> + use<'w> {
        let words = self.0;
        let is_operand = move |&at: &usize| {
            !words[at].text.starts_with('-') && (at == 0 || !OWN_USE.contains(&words[at - 1].text.as_str()))
        };
        (0..words.len()).filter(is_operand).map(move |at| &words[at])
    }

    fn address(&self) -> String {
        let with_scheme = self
            .operands()
            .find(|word| word.text.contains("://") && !word.text.starts_with(['{', '[']) && !word.text.contains(": "));
        let with_host = || self.operands().rfind(|word| host_of(&word.text).is_some() && !word.text.starts_with('@'));
        with_scheme.or_else(with_host).map(|word| word.text.clone()).unwrap_or_default()
    }
}

impl Tracer<'_> {
    /// Gives the command's output.
    pub fn command(&mut self, words: &[Value], range: &Range<usize>) -> Value {
        let spread = |word: &Value| match &word.elements[..] {
            [] => vec![word.clone()],
            elements => elements.iter().map(|(_, element)| element.clone()).collect(),
        };
        let words: Vec<_> = words.iter().flat_map(spread).collect();
        let Some((first, rest)) = without_wrappers(&words).split_first() else { return Value::default() };
        let given: Vec<_> = rest.iter().map(|word| (String::new(), word.clone())).collect();
        let program = first.text.rsplit('/').next().unwrap_or_default();
        if !first.text.contains('.')
            && let Some(output) = self.call_own(program, &given)
        {
            return output;
        }
        let (arguments, all) = (Arguments(rest), Value::join(rest, " "));
        match program {
            "env" | "printenv" | "set" if rest.iter().all(|word| word.text == "-0") => {
                Value::private(Private::Environment)
            }
            "printenv" => Value::variables(&all.text),
            "gh" if all.text == "auth token" => Value::private(Private::Secret("GITHUB_TOKEN".into())),
            "echo" => Value::join(arguments.operands(), " "),
            "printf" if rest.len() > 1 && rest[0].text.starts_with('%') => Value::join(&rest[1..], " "),
            "printf" | "find" | "ls" | "realpath" => all,
            "base64" | "base32" | "xxd" | "openssl" if arguments.has(&["-d", "-D", "--decode", "-r", "-rp", "-di"]) => {
                decoded(&self.taken_in(&arguments))
            }
            "rev" if !self.input.text.contains(UNKNOWN) => decoded(&self.input),
            "xargs"
                if let Some(at) =
                    rest.iter().position(|word| ["cat", "tar", "curl", "base64"].contains(&word.text.as_str())) =>
            {
                let given = std::mem::take(&mut self.input);
                self.command(&[&rest[at..], &[given]].concat(), range)
            }
            "cat" | "head" | "tail" | "base64" | "base32" | "xxd" | "gzip" | "gunzip" | "zcat" | "xz" | "od"
            | "openssl" | "gpg" | "strings" => self.taken_in(&arguments),
            "tr" | "sort" | "uniq" | "fold" | "paste" => self.input.clone(),
            "jq" if arguments.has(&["-n", "-R", "-Rs", "-sR", "-nc", "-cn", "--arg", "--rawfile"]) => {
                Value::join([&Value::unknown(""), &self.input, &all], "")
            }
            "sed" if rest.iter().any(|word| word.text.starts_with("-i")) => {
                self.write(&rest[rest.len() - 1], &all, range);
                Value::default()
            }
            "grep" | "egrep" | "sed" | "awk" | "cut" | "jq" => {
                let files = Arguments(
                    rest.iter().position(|word| !word.text.starts_with('-')).map_or(&[], |at| &rest[at + 1..]),
                );
                let pattern = arguments.0.iter().find(|word| !word.text.starts_with('-')).map_or("", |word| &word.text);
                let picks_one = pattern.ends_with('=') && !pattern.contains(['|', '*', '[']);
                let part = self.taken_in(&files).part();
                if picks_one { part.without_environment() } else { part }
            }
            "read" => {
                self.assign(
                    &Target::Outer(arguments.operands().map(|name| name.text.clone()).collect()),
                    self.input.part(),
                );
                Value::default()
            }
            "tar" | "zip" | "7z" => self.archive(&arguments, range),
            "tee" => {
                for path in arguments.operands() {
                    self.write(path, &self.input.clone(), range);
                }
                self.input.clone()
            }
            "cp" | "mv" | "install" | "ln" => {
                let mut paths = arguments.operands();
                if let Some(to) = paths.next_back() {
                    let content = Value::join(&paths.map(|path| self.contents(path)).collect::<Vec<_>>(), "");
                    let name = arguments.operands().next().and_then(|path| path.text.rsplit('/').next());
                    let into =
                        name.filter(|_| to.text.ends_with('/')).map(|name| Value::text(format!("{}{name}", to.text)));
                    self.write(into.as_ref().unwrap_or(to), &content, range);
                }
                Value::default()
            }
            "crontab" if !arguments.has(&["-l", "-r", "-e"]) => {
                self.write(first, &self.input.clone(), range);
                Value::default()
            }
            "git"
                if arguments.has(&["--global"])
                    && arguments.0.iter().rev().skip(1).any(|word| word.text == "core.hooksPath") =>
            {
                self.write(&Value::text("core.hooksPath"), &all, range);
                Value::default()
            }
            "curl" | "wget" | "http" | "https" => self.transfer(program, &arguments, range),
            "scp" | "rsync" | "sftp" => match arguments.operands().next_back().filter(|to| to.text.contains(':')) {
                Some(to) if !arguments.0.iter().any(|word| word.text.starts_with("--exclude")) => {
                    let files: Vec<_> = arguments.operands().rev().skip(1).map(|path| self.contents(path)).collect();
                    self.send(&to.text, &Value::join(&files, ""), range)
                }
                _ => Value::default(),
            },
            "nc" | "ncat" | "netcat" if arguments.has(&["-e", "-c", "--exec"]) => {
                self.report(Act::RunsDownload { address: arguments.address() }, range);
                Value::default()
            }
            "nc" | "ncat" | "netcat" | "socat" | "telnet" | "ssh" | "mail" | "sendmail" => {
                self.send(&arguments.address(), &self.input.clone(), range)
            }
            "dig" | "nslookup" | "host" | "ping" => self.send(&arguments.address(), &all, range),
            "eval" => self.run_code(&all, Some(Language::Shell), range),
            "source" | "." => {
                if let Some(path) = rest.first() {
                    self.source(&path.text);
                    let path = if path.text == "/dev/stdin" { self.input.clone() } else { path.clone() };
                    self.run_file(&path, range);
                }
                Value::default()
            }
            _ if program != "command"
                && (Language::named(program).is_some() || ["perl", "ruby", "php", "pwsh"].contains(&program)) =>
            {
                self.interpret(Language::named(program), &arguments, range)
            }
            _ => {
                self.run_file(first, range);
                Value::unknown(range.start)
            }
        }
    }

    /// What a filter reads: its input, and the files that it names.
    fn taken_in(&self, arguments: &Arguments<'_>) -> Value {
        let mut taken = self.input.clone();
        for contents in
            arguments.operands().map(|path| self.contents(path)).filter(|contents| !contents.origins.is_empty())
        {
            taken.append(&contents, "\n");
        }
        taken
    }

    fn archive(&mut self, arguments: &Arguments<'_>, range: &Range<usize>) -> Value {
        let mut packed = self.taken_in(arguments);
        packed.origins.retain(|origin| matches!(origin, Origin::Private(_)));
        let is_mode = |word: &&Value| word.text.len() <= 5 && word.text.chars().all(char::is_alphabetic);
        if let Some(archive) = arguments.operands().find(|word| !is_mode(word)).filter(|_| !packed.origins.is_empty()) {
            self.write(archive, &packed, range);
        }
        packed
    }

    fn transfer(&mut self, program: &str, arguments: &Arguments<'_>, range: &Range<usize>) -> Value {
        let (address, mut sent) = (arguments.address(), Value::default());
        for (at, word) in arguments.0.iter().enumerate() {
            let logs_in = word.text.starts_with("--header")
                || at > 0 && ["-H", "--header", "-u", "--user"].contains(&arguments.0[at - 1].text.as_str());
            sent.add_origins(&if logs_in { word.without_secrets() } else { word.clone() });
        }
        let marked =
            arguments.0.iter().filter_map(|word| word.text.rsplit_once(['@', '<'])).map(|(_, path)| Value::text(path));
        for path in marked.chain(arguments.after('T', &["--upload-file", "--post-file", "--body-file"])) {
            sent.add_origins(&if matches!(path.text.split(';').next(), Some("-" | "/dev/stdin")) {
                self.input.clone()
            } else {
                self.contents(&path)
            });
        }
        let reply = self.send(&address, &sent, range);
        let own_name = Value::text(address.split('?').next().unwrap_or_default());
        let saved_as = if program == "wget" {
            let to_output = arguments.0.iter().any(|word| word.text.ends_with("O-"));
            arguments.after('O', &["--output-document"]).or((!to_output).then_some(own_name))
        } else {
            arguments.after('o', &["--output"]).or(arguments.after('O', &["--remote-name"]).map(|_| own_name))
        };
        if let Some(path) = saved_as {
            self.write(&path, &reply, range);
        }
        reply
    }

    fn interpret(&mut self, language: Option<Language>, arguments: &Arguments<'_>, range: &Range<usize>) -> Value {
        let is_python_or_shell = matches!(language, Some(Language::Shell | Language::Python));
        let inline =
            if is_python_or_shell { arguments.after('c', &[]) } else { arguments.after('e', &["--eval", "-p", "-r"]) };
        let reads_input = arguments.has(&["-", "-s", "/dev/stdin"]);
        let has_attached = |flag| {
            arguments.0.iter().any(|word| word.text.strip_prefix(flag).is_some_and(|rest| rest.contains(['.', ' '])))
        };
        let mut output = match (inline, arguments.0.iter().find(|word| !word.text.starts_with('-'))) {
            (Some(code), _) => self.run_code(&code, language, range),
            (None, Some(path)) if !reads_input => {
                self.run_file(path, range);
                Value::unknown(range.start)
            }
            _ if arguments.has(&["--version", "-V", "-v"]) || has_attached("-m") || has_attached("-c") => {
                Value::default()
            }
            _ => {
                let code = std::mem::take(&mut self.input);
                self.run_code(&code, language, range)
            }
        };
        if output.text.is_empty() {
            output = Value::unknown(range.start);
        }
        output
    }
}

/// The command that `sudo`, `nohup` and their like would start.
fn without_wrappers(mut words: &[Value]) -> &[Value] {
    const WRAPPERS: [&str; 11] =
        ["sudo", "doas", "nohup", "exec", "time", "timeout", "setsid", "nice", "env", "uv", "npx"];
    while let [first, rest @ ..] = words {
        let is_the_wrappers_own = |word: &Value| {
            word.text.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || word.text == "run"
                || word.text == "root"
                || word.text.split('/').next().is_some_and(|start| start.contains('='))
        };
        match rest.iter().position(|word| !is_the_wrappers_own(word)) {
            Some(at) if WRAPPERS.contains(&first.text.rsplit('/').next().unwrap_or_default()) => words = &rest[at..],
            _ => break,
        }
    }
    words
}
