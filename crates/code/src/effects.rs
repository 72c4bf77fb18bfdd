//! Reading, writing, sending and running, whichever language asks for them.

use std::ops::Range;

use crate::{
    Act, Language, Private, host_of, places,
    tracer::Tracer,
    value::{FOREIGN, Origin, Value},
};

impl Tracer<'_> {
    pub fn contents(&self, path: &Value) -> Value {
        let mut contents = self.written.get(file_name(path)).cloned().unwrap_or_else(|| Value::unknown(""));
        // An archive that was made of private files is known by what it was made of.
        contents
            .origins
            .extend(path.origins.iter().filter(|origin| matches!(origin, Origin::Private(Private::File(_)))).cloned());
        for place in places::private(&path.text) {
            contents.add_origins(&Value::private(Private::File(place)));
        }
        if path.text.starts_with("/proc/") && path.text.ends_with("/environ") {
            contents.add_origins(&Value::private(Private::Environment));
        }
        contents
    }

    pub fn write(&mut self, path: &Value, content: &Value, range: &Range<usize>) {
        if let Some(address) = ["/dev/tcp/", "/dev/udp/"].iter().find_map(|device| path.text.strip_prefix(device)) {
            self.send(address, content, range);
        } else if let Some(place) = places::lasting(&path.text) {
            self.report(Act::Persists { place, content: content.text.clone() }, range);
        }
        // A name that is one stand-in, or `-`, is not one file's.
        let is_named = file_name(path).chars().nth(1).is_some() || file_name(path).starts_with(char::is_alphanumeric);
        if !content.origins.is_empty() && !path.text.starts_with("/dev/") && is_named {
            self.written.entry(file_name(path).into()).or_default().append(content, "\n");
        }
    }

    /// Gives the reply.
    pub fn send(&mut self, address: &str, sent: &Value, range: &Range<usize>) -> Value {
        let private = |origin: &Origin| match origin {
            Origin::Private(private) => Some(private.clone()),
            _ => None,
        };
        let data: Vec<_> = sent.origins.iter().filter_map(private).collect();
        let address = &address[..address.floor_char_boundary(300)];
        if host_of(address).is_some_and(|host| host == "localhost" || host == "0.0.0.0" || host.starts_with("127.")) {
            return Value::unknown("");
        }
        let logs_in =
            matches!(data[..], [Private::Secret(_)]) && ["key=", "token="].iter().any(|name| address.contains(name));
        if !data.is_empty() && !logs_in {
            self.report(Act::Sends { data, address: address.into() }, range);
        }
        Value::from(Origin::Download(address.into()))
    }

    /// Runs text as code, and gives its output. What is only spliced into a command is data.
    pub fn run_code(&mut self, code: &Value, language: Option<Language>, range: &Range<usize>) -> Value {
        match (code.download(), language) {
            (Some(address), _) if code.starts_foreign() => {
                self.report(Act::RunsDownload { address: address.into() }, range)
            }
            _ if code.starts_foreign() && code.origins.contains(&Origin::Decoded) => {
                self.report(Act::RunsDecoded, range)
            }
            (_, Some(language)) if code.text.len() >= "env".len() => return self.walk_embedded(code, language, range),
            _ => {}
        }
        Value::unknown(range.start)
    }

    pub fn run_file(&mut self, path: &Value, range: &Range<usize>) {
        // `bash <(curl ...)` names no file.
        let program = Value::text(path.text.split(' ').next().unwrap_or_default());
        let code = self.written.get(file_name(&program)).unwrap_or(path).clone();
        self.run_code(&code, None, range);
    }
}

pub fn decoded(input: &Value) -> Value {
    Value { text: FOREIGN.into(), ..Value::join([input, &Value::from(Origin::Decoded)], "") }
}

/// The folder is left out, since code may name one file from several places.
fn file_name(path: &Value) -> &str {
    path.text.rsplit('/').next().unwrap_or_default()
}
