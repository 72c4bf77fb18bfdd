//! From text to [`Node`]s, through tree-sitter, which reads on past a syntax error.

mod script;
mod shell;

use std::{collections::HashMap, ops::ControlFlow, rc::Rc};

use tree_sitter::{ParseOptions, Parser};

use crate::syntax::{Function, Language, Node};

type Syntax<'t> = tree_sitter::Node<'t>;

const DEEPEST: usize = 100;
/// The parser reports after each hundred steps. Real code takes less than one step for each byte.
const BYTES_PER_REPORT: usize = 20;

#[derive(Default)]
pub struct Parsed {
    pub root: Node,
    /// Those that have names.
    pub functions: Vec<Rc<Function>>,
    /// False if some of it is nested too deeply, or takes too much work.
    pub is_whole: bool,
}

struct Lowering<'s> {
    source: &'s str,
    depth: usize,
    /// What each imported name stands for.
    imports: HashMap<&'s str, String>,
    /// The class that was opened last.
    class: Option<&'s str>,
    parsed: Parsed,
}

pub fn parse(parser: &mut Parser, source: &str, language: Language) -> Parsed {
    let grammar = match language {
        Language::Shell => tree_sitter_bash::LANGUAGE,
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
        Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
    };
    parser.set_language(&grammar.into()).expect("the grammars fit the library");
    // Steps are counted, not time, so that every machine gives up at the same place.
    let mut reports = 0..source.len() / BYTES_PER_REPORT + 100;
    let mut count = |_: &_| if reports.next().is_some() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let options = ParseOptions::new().progress_callback(&mut count);
    let mut rest = |at, _| source.as_bytes().get(at..).unwrap_or_default();
    let Some(tree) = parser.parse_with_options(&mut rest, None, Some(options)) else {
        return Parsed::default();
    };
    let parsed = Parsed { is_whole: true, ..Parsed::default() };
    let mut lowering = Lowering { source, depth: 0, imports: HashMap::new(), class: None, parsed };
    let root =
        if language == Language::Shell { lowering.shell(tree.root_node()) } else { lowering.script(tree.root_node()) };
    Parsed { root, ..lowering.parsed }
}

impl<'s> Lowering<'s> {
    fn text(&self, syntax: Syntax<'_>) -> &'s str {
        self.source.get(syntax.byte_range()).unwrap_or_default()
    }

    fn field_text(&self, syntax: Syntax<'_>, field: &str) -> &'s str {
        syntax.child_by_field_name(field).map_or("", |child| self.text(child))
    }

    fn deeper(&mut self, lower: impl FnOnce(&mut Self) -> Node) -> Node {
        if self.depth >= DEEPEST {
            self.parsed.is_whole = false;
            return Node::Nothing;
        }
        self.depth += 1;
        let node = lower(self);
        self.depth -= 1;
        node
    }

    fn function(&mut self, function: Function) -> Node {
        let function = Rc::new(function);
        if !function.name.is_empty() {
            self.parsed.functions.push(Rc::clone(&function));
        }
        Node::Function(function)
    }
}

fn children(syntax: Syntax<'_>) -> Vec<Syntax<'_>> {
    if syntax.named_child_count() == 0 {
        return Vec::new();
    }
    syntax.named_children(&mut syntax.walk()).filter(|child| child.kind() != "comment").collect()
}

fn fields<'t>(syntax: Syntax<'t>, field: &str) -> Vec<Syntax<'t>> {
    syntax.children_by_field_name(field, &mut syntax.walk()).collect()
}
