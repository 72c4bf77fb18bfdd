//! What the three languages have in common, as far as the flow of values goes.

use std::{
    cell::{Cell, RefCell},
    ops::Range,
    rc::Rc,
};

use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Shell,
    Python,
    JavaScript,
    TypeScript,
}

impl Language {
    /// By a file's ending, a code fence's label, or an interpreter's name.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_ascii_lowercase().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "sh" | "bash" | "zsh" | "dash" | "ksh" | "shell" | "console" | "command" => Some(Self::Shell),
            "py" | "pyw" | "python" => Some(Self::Python),
            "js" | "mjs" | "cjs" | "jsx" | "tsx" | "javascript" | "node" | "nodejs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" | "typescript" | "deno" | "bun" => Some(Self::TypeScript),
            _ => None,
        }
    }
}

#[derive(Default)]
pub enum Node {
    #[default]
    Nothing,
    Text(String),
    Name(String),
    /// Pieces of one string or path.
    Join(Vec<Node>),
    /// Elements, with their keys if they have any.
    List(Vec<Element>),
    /// Any one of these.
    Either(Vec<Node>),
    /// Statements in order. In a shell, its value is their output.
    Block(Vec<Node>),
    /// Evaluated, but nothing flows out of it, as from a comparison.
    Test(Vec<Node>),
    Member {
        of: Box<Node>,
        key: Box<Node>,
    },
    Assign {
        target: Target,
        value: Box<Node>,
    },
    Call(Box<Call>),
    Function(Rc<Function>),
    Return(Box<Node>),
    Command {
        words: Vec<Node>,
        range: Range<usize>,
    },
    Pipe(Vec<Node>),
    /// The contents of the file at this path.
    Contents(Box<Node>),
    Redirect {
        body: Box<Node>,
        to: Box<Node>,
        range: Range<usize>,
    },
}

pub enum Target {
    /// New variables of the function at hand.
    Local(Vec<String>),
    /// Whichever variables have these names.
    Outer(Vec<String>),
    /// A variable that keeps what it had too.
    Growing(String),
}

pub struct Element {
    pub key: String,
    pub value: Node,
}

pub struct Call {
    /// What stands before the last dot, or a callee that is no name.
    pub receiver: Node,
    /// As much of the callee as is a dotted name, with imports resolved.
    pub path: String,
    pub arguments: Vec<Element>,
    pub range: Range<usize>,
}

#[derive(Default)]
pub struct Function {
    /// Empty if it has none.
    pub name: String,
    pub is_method: bool,
    /// The names that each parameter binds.
    pub parameters: Vec<Vec<String>>,
    pub body: Node,
    /// How often it has been entered, and what it gave last.
    pub visits: Cell<u32>,
    pub last_result: RefCell<Value>,
}

impl Element {
    pub fn plain(value: Node) -> Self {
        Self { key: String::new(), value }
    }
}
