//! Walks the code once, in order, taking every branch. A call to a function of the folder goes into that function.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    rc::Rc,
};

use tree_sitter::Parser;

use crate::{
    Act, Found, Language, Private, Script, Traced,
    parse::parse,
    syntax::{Call, Element, Function, Node, Target},
    value::{FOREIGN, UNKNOWN, Value},
};

const DEEPEST_CALL: usize = 6;
const DEEPEST_NODE: usize = 220;
/// A function is entered this often with harmless arguments. After that, its last result stands.
const MOST_VISITS: u32 = 12;
const STEPS_PER_BYTE: usize = 8;

pub struct Tracer<'a> {
    scripts: &'a [Script<'a>],
    modules: Vec<Module>,
    /// The scripts, by their files' names without an ending.
    by_stem: HashMap<&'a str, Vec<usize>>,
    /// Each script that has sourced another, and that other.
    sourced: HashSet<[usize; 2]>,
    parser: Parser,
    frames: Vec<Frame>,
    /// The script whose code is being walked.
    current: usize,
    /// While code in a string is walked, where that string is run.
    embedded_at: Option<Range<usize>>,
    depth: usize,
    steps_left: usize,
    /// What the code has written, by path.
    pub written: HashMap<String, Value>,
    /// What the command at hand is piped.
    pub input: Value,
    traced: Traced,
}

#[derive(Clone, Default)]
struct Module {
    is_loaded: bool,
    /// Each with the script that defines it.
    functions: HashMap<String, (Rc<Function>, usize)>,
    variables: HashMap<String, Value>,
}

#[derive(Default)]
struct Frame {
    variables: HashMap<String, Value>,
    returned: Value,
    /// A named function does not see its caller's variables.
    is_closed: bool,
}

impl<'a> Tracer<'a> {
    pub fn new(scripts: &'a [Script<'a>]) -> Self {
        let mut by_stem = HashMap::<_, Vec<_>>::new();
        for (index, script) in scripts.iter().enumerate() {
            by_stem.entry(stem_of(script.name)).or_default().push(index);
        }
        Self {
            scripts,
            by_stem,
            sourced: HashSet::new(),
            modules: scripts.iter().map(|_| Module::default()).collect(),
            parser: Parser::new(),
            frames: Vec::new(),
            current: 0,
            embedded_at: None,
            depth: 0,
            steps_left: 0,
            written: HashMap::new(),
            input: Value::default(),
            traced: Traced::default(),
        }
    }

    pub fn trace_all(mut self) -> Traced {
        for script in 0..self.scripts.len() {
            self.written.clear();
            self.load(script);
        }
        self.traced.unread.sort_unstable();
        self.traced.unread.dedup();
        self.traced
    }

    fn load(&mut self, script: usize) {
        if std::mem::replace(&mut self.modules[script].is_loaded, true) {
            return;
        }
        let Script { text, language, .. } = self.scripts[script];
        let steps = std::mem::replace(&mut self.steps_left, text.len() * STEPS_PER_BYTE + 20_000);
        let outer =
            (std::mem::replace(&mut self.current, script), std::mem::take(&mut self.frames), self.embedded_at.take());
        self.walk_text(text, language);
        ((self.current, self.frames, self.embedded_at), self.steps_left) = (outer, steps);
    }

    fn walk_text(&mut self, text: &str, language: Language) -> Value {
        let parsed = parse(&mut self.parser, text, language);
        if !parsed.is_whole {
            self.traced.unread.push(self.current);
        }
        let named =
            parsed.functions.iter().map(|function| (function.name.clone(), (Rc::clone(function), self.current)));
        self.modules[self.current].functions.extend(named);
        let output = self.value(&parsed.root);
        // Whoever imports the file may call the rest.
        for function in &parsed.functions {
            if function.visits.get() == 0 {
                self.enter(function, self.current, &[]);
            }
        }
        output
    }

    /// Walks code that stands in a string, and gives its output.
    pub fn walk_embedded(&mut self, code: &Value, language: Language, range: &Range<usize>) -> Value {
        let Some(steps_left) = self.steps_left.checked_sub(code.text.len()) else { return self.give_up() };
        let outer = self.embedded_at.clone();
        self.steps_left = steps_left;
        self.embedded_at.get_or_insert(range.clone());
        // What was spliced into the code keeps its origins under a name.
        let name = if language == Language::Shell { "${spliced}" } else { "spliced" };
        let text = code.text.replace(FOREIGN, name);
        let variables = [("spliced".into(), Value { origins: code.origins.clone(), ..Value::text(FOREIGN) })];
        self.frames.push(Frame { variables: variables.into(), ..Frame::default() });
        let output = self.walk_text(&text, language);
        self.frames.pop();
        self.embedded_at = outer;
        output
    }

    pub fn report(&mut self, act: Act, range: &Range<usize>) {
        let found = Found { script: self.current, range: self.embedded_at.as_ref().unwrap_or(range).clone(), act };
        if !self.traced.found.iter().rev().take(64).any(|earlier| *earlier == found) {
            self.traced.found.push(found);
        }
    }

    fn give_up(&mut self) -> Value {
        if self.traced.unread.last() != Some(&self.current) {
            self.traced.unread.push(self.current);
        }
        Value::default()
    }

    fn value(&mut self, node: &Node) -> Value {
        if self.depth >= DEEPEST_NODE || self.steps_left == 0 {
            return self.give_up();
        }
        (self.depth, self.steps_left) = (self.depth + 1, self.steps_left - 1);
        let value = self.value_of(node);
        self.depth -= 1;
        value
    }

    fn value_of(&mut self, node: &Node) -> Value {
        match node {
            Node::Nothing => Value::default(),
            Node::Text(text) => Value::text(text),
            Node::Name(name) => self.look_up(name),
            Node::Join(parts) => self.joined(parts, ""),
            Node::Either(parts) | Node::Block(parts) => self.joined(parts, "\n"),
            Node::List(elements) => Value::list(self.elements(elements)),
            Node::Test(parts) => {
                for part in parts {
                    self.value(part);
                }
                Value::default()
            }
            Node::Member { of, key } => self.value(of).member(&self.value(key)),
            Node::Assign { target, value } => {
                let value = self.value(value);
                self.assign(target, value);
                Value::default()
            }
            Node::Call(call) => self.call(call),
            Node::Function(function) if function.name.is_empty() => self.enter(function, self.current, &[]),
            Node::Function(_) => Value::default(),
            Node::Return(value) => {
                let value = self.value(value);
                if let Some(frame) = self.frames.last_mut() {
                    frame.returned.append(&value, "\n");
                }
                Value::default()
            }
            Node::Command { words, range } => {
                let words: Vec<_> = words.iter().map(|word| self.value(word)).collect();
                self.command(&words, range)
            }
            Node::Pipe(stages) => {
                let outer = self.input.clone();
                for stage in stages {
                    self.input = self.value(stage);
                }
                std::mem::replace(&mut self.input, outer)
            }
            Node::Contents(path) => {
                let path = self.value(path);
                self.contents(&path)
            }
            Node::Redirect { body, to, range } => {
                let (content, path) = (self.value(body), self.value(to));
                self.write(&path, &content, range);
                Value::default()
            }
        }
    }

    fn joined(&mut self, parts: &[Node], separator: &str) -> Value {
        let mut joined = Value::default();
        for part in parts {
            joined.append(&self.value(part), separator);
        }
        joined
    }

    fn elements(&mut self, elements: &[Element]) -> Vec<(String, Value)> {
        elements.iter().map(|element| (element.key.clone(), self.value(&element.value))).collect()
    }

    fn call(&mut self, call: &Call) -> Value {
        let receiver = self.value(&call.receiver);
        let is_callback = |argument: &Element| matches!(argument.value, Node::Function(_));
        let plain = call.arguments.iter().filter(|argument| !is_callback(argument));
        let arguments: Vec<_> = plain.map(|argument| (argument.key.clone(), self.value(&argument.value))).collect();
        // The folder's own function gets its callbacks as values, to call when it will.
        let as_value = |argument: &Element| match &argument.value {
            Node::Function(function) => {
                Some((String::new(), Value { function: Some(Rc::clone(function)), ..Value::unknown("") }))
            }
            _ => None,
        };
        let callbacks = call.arguments.iter().filter_map(as_value);
        let all: Vec<_> = arguments.iter().cloned().chain(callbacks).collect();
        let own = self.call_own(&call.path, &all).or_else(|| self.call_method(&call.path, &receiver, &all));
        let mut result = own.unwrap_or_else(|| self.library(call, &receiver, &arguments));
        // A callback gets what it is attached to: a reply, a chunk, an element.
        let given = if receiver.origins.is_empty() && !result.origins.is_empty() { result.clone() } else { receiver };
        // Node's callbacks take an error first.
        let given = [given.clone(), given].map(|value| (String::new(), value));
        for argument in &call.arguments {
            let returned = match &argument.value {
                Node::Function(function) => self.enter(function, self.current, &given),
                Node::Name(name) if call.path.ends_with(".then") => {
                    let (path, range) = (name.clone(), call.range.clone());
                    let direct = Call { receiver: Node::Nothing, path, arguments: Vec::new(), range };
                    self.call_own(name, &given).unwrap_or_else(|| self.library(&direct, &Value::default(), &given))
                }
                _ => continue,
            };
            if call.path.ends_with(".map") || call.path.ends_with(".then") {
                result = returned;
            } else {
                result.add_origins(&returned);
            }
        }
        result
    }

    /// Calls a function of this script, or of one that it names.
    pub fn call_own(&mut self, path: &str, arguments: &[(String, Value)]) -> Option<Value> {
        let (owner, name) = path.rsplit_once('.').unwrap_or(("", path));
        let is_local = matches!(owner, "" | "self" | "this") && !path.starts_with('.');
        if is_local && let Some((function, script)) = self.modules[self.current].functions.get(name).cloned() {
            return Some(self.enter(&function, script, arguments));
        }
        if is_local && let Some(callback) = self.variable(name).and_then(|value| value.function.take()) {
            return Some(self.enter(&callback, self.current, arguments));
        }
        let script = self.script_named(owner)?;
        self.load(script);
        let (function, script) = self.modules[script].functions.get(name).cloned()?;
        Some(self.enter(&function, script, arguments))
    }

    /// Calls a method of one of the script's classes, on an object that the script made.
    fn call_method(&mut self, path: &str, receiver: &Value, arguments: &[(String, Value)]) -> Option<Value> {
        let (owner, name) = path.rsplit_once('.')?;
        let (method, script) =
            self.modules[self.current].functions.get(name).filter(|(function, _)| function.is_method).cloned()?;
        let is_an_object = receiver.origins.is_empty()
            && receiver.elements.is_empty()
            && (owner.is_empty() || self.variable(owner).is_some());
        is_an_object.then(|| self.enter(&method, script, arguments))
    }

    fn script_named(&self, module: &str) -> Option<usize> {
        let module = module.rsplit('.').next().filter(|module| !module.is_empty())?;
        let (own_folder, _) = self.scripts[self.current].name.rsplit_once('/').unwrap_or_default();
        let is_near = |script: &&usize| self.scripts[**script].name.starts_with(own_folder);
        self.by_stem.get(module)?.iter().find(is_near).copied()
    }

    /// Takes in the functions and variables of the folder's shell script at this path.
    pub fn source(&mut self, path: &str) {
        let file = path.rsplit('/').next().unwrap_or_default();
        let named = self
            .by_stem
            .get(stem_of(file))
            .into_iter()
            .flatten()
            .find(|&&script| self.scripts[script].name.ends_with(file));
        if let Some(&script) = named
            && self.sourced.insert([self.current, script])
        {
            self.load(script);
            let Module { functions, variables, .. } = self.modules[script].clone();
            self.modules[self.current].functions.extend(functions);
            self.modules[self.current].variables.extend(variables);
        }
    }

    fn enter(&mut self, function: &Rc<Function>, script: usize, arguments: &[(String, Value)]) -> Value {
        let is_named = !function.name.is_empty();
        if is_named {
            let is_telling = arguments.iter().any(|(_, value)| value.is_telling());
            let allowed = if is_telling { 4 * MOST_VISITS } else { MOST_VISITS };
            let is_too_deep = self.frames.iter().filter(|frame| frame.is_closed).count() >= DEEPEST_CALL;
            if function.visits.get() >= allowed || is_too_deep {
                return function.last_result.borrow().clone();
            }
            function.visits.update(|visits| visits + 1);
        }
        let mut frame = Frame { is_closed: is_named, ..Frame::default() };
        let mut in_order = arguments.iter().filter(|(key, _)| key.is_empty()).map(|(_, value)| value);
        for names in &function.parameters {
            let given = arguments
                .iter()
                .find(|(key, _)| names.contains(key))
                .map(|(_, value)| value)
                .or_else(|| in_order.next());
            for name in names {
                let value = given.map(|given| given.element(name).filter(|_| names.len() > 1).unwrap_or(given));
                frame.variables.insert(name.clone(), value.cloned().unwrap_or_else(|| Value::unknown(name)));
            }
        }
        if self.scripts[script].language == Language::Shell {
            frame.variables.insert("@".into(), Value::list(arguments.to_vec()));
        }
        self.frames.push(frame);
        let caller = std::mem::replace(&mut self.current, script);
        let embedded_at = if caller == script { self.embedded_at.clone() } else { self.embedded_at.take() };
        self.value(&function.body);
        (self.current, self.embedded_at) = (caller, embedded_at);
        let returned = self.frames.pop().unwrap_or_default().returned;
        function.last_result.replace(returned.clone());
        returned
    }

    fn variable(&mut self, name: &str) -> Option<&mut Value> {
        let first_seen = self.frames.iter().rposition(|frame| frame.is_closed).unwrap_or(0);
        let in_frames = self.frames[first_seen..].iter_mut().rev().find_map(|frame| frame.variables.get_mut(name));
        in_frames.or_else(|| self.modules[self.current].variables.get_mut(name))
    }

    fn look_up(&mut self, name: &str) -> Value {
        if let Some(value) = self.variable(name) {
            return value.clone();
        }
        match name.rsplit_once('.') {
            _ if matches!(name, "os.environ" | "process.env" | "Bun.env" | "Deno.env") => {
                Value::private(Private::Environment)
            }
            _ if name == "sys.executable" => Value::text("python"),
            _ if name == "process.execPath" => Value::text("node"),
            _ if matches!(name, "sys.stdin" | "process.stdin") => self.input.clone(),
            Some((object, key)) if name.len() < 200 => {
                let imported = self.script_named(object).filter(|_| key.chars().all(|c| !c.is_lowercase()));
                if let Some(script) = imported {
                    self.load(script);
                    return self.modules[script].variables.get(key).cloned().unwrap_or_default();
                }
                match self.look_up(object) {
                    known
                        if known.origins.is_empty()
                            && known.elements.is_empty()
                            && key != "parent"
                            && key != "name" =>
                    {
                        Value::unknown(name)
                    }
                    known => known.member(&Value::text(key)),
                }
            }
            _ if self.scripts[self.current].language == Language::Shell || self.embedded_at.is_some() => {
                Value::variables(name)
            }
            _ => Value::unknown(name),
        }
    }

    pub fn assign(&mut self, target: &Target, value: Value) {
        let (names, is_local) = match target {
            Target::Local(names) => (&names[..], true),
            Target::Outer(names) => (&names[..], false),
            Target::Growing(name) if matches!(name.as_str(), "os.environ" | "process.env") => return,
            Target::Growing(name) => {
                match self.variable(name) {
                    Some(known) => known.grow(&value),
                    None => drop(self.modules[self.current].variables.insert(name.clone(), value)),
                }
                return;
            }
        };
        let is_unpacked = names.len() > 1 && names.len() == value.elements.len() && value.elements[0].0.is_empty();
        for (at, name) in names.iter().enumerate() {
            let mut value = if is_unpacked { &value.elements[at].1 } else { &value }.clone();
            // A constant in one branch, such as an error's, does not undo what another branch put there.
            if value.origins.is_empty()
                && let Some(known) = self.variable(name)
                && (value.text.len() < 3 || (known.is_telling() && !value.text.contains(UNKNOWN)))
            {
                value.append(known, "\n");
            }
            match (self.frames.last_mut(), is_local) {
                (Some(frame), true) => drop(frame.variables.insert(name.clone(), value)),
                _ => match self.variable(name) {
                    Some(known) => *known = value,
                    None => drop(self.modules[self.current].variables.insert(name.clone(), value)),
                },
            }
        }
    }
}

fn stem_of(path: &str) -> &str {
    path.rsplit('/').next().and_then(|file| file.split('.').next()).unwrap_or_default()
}
