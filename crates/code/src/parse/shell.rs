use super::{Lowering, Syntax, children, fields};
use crate::syntax::{Element, Function, Node, Target};

impl Lowering<'_> {
    pub(super) fn shell(&mut self, syntax: Syntax<'_>) -> Node {
        self.deeper(|this| this.shell_node(syntax))
    }

    fn shell_node(&mut self, syntax: Syntax<'_>) -> Node {
        let text = self.text(syntax);
        match syntax.kind() {
            "word" | "number" => Node::Text(text.trim_start().replace('\\', "")),
            "string_content" | "heredoc_content" => Node::Text(text.replace("\\\"", "\"").replace("\\$", "$")),
            "raw_string" | "ansi_c_string" => Node::Text(text.trim_start_matches('$').trim_matches('\'').into()),
            "variable_name" | "special_variable_name" => Node::Name(text.into()),
            "heredoc_body" => self.here_document(syntax),
            "string" | "concatenation" | "command_name" | "simple_expansion" => Node::Join(self.shell_children(syntax)),
            "expansion" if text.starts_with("${#") => Node::Nothing,
            "expansion" | "subscript" => {
                let mut parts = self.shell_children(syntax);
                // After the name may come a default, which counts, or a pattern, which does not.
                parts.truncate(if text.contains(":-") || text.contains(":=") { 2 } else { 1 });
                Node::Either(parts)
            }
            "array" => Node::List(self.shell_children(syntax).into_iter().map(Element::plain).collect()),
            "test_command" | "arithmetic_expansion" => Node::Test(self.shell_children(syntax)),
            "variable_assignment" => {
                let name = self.field_text(syntax, "name").split('[').next().unwrap_or_default().to_owned();
                let adds = text.split_once('=').is_some_and(|(before, _)| before.ends_with(['+', ']']));
                let target = if adds { Target::Growing(name) } else { Target::Outer(vec![name]) };
                Node::Assign { target, value: Box::new(self.shell_field(syntax, "value")) }
            }
            "declaration_command" if matches!(text, "export" | "export -p" | "declare -x" | "declare -p") => {
                Node::Command { words: vec![Node::Text("printenv".into())], range: syntax.byte_range() }
            }
            "declaration_command" => Node::Test(self.shell_children(syntax)),
            "for_statement" => {
                let values = fields(syntax, "value").into_iter().map(|value| self.shell(value)).collect();
                let target = Target::Outer(vec![self.field_text(syntax, "variable").into()]);
                let each = Node::Assign { target, value: Box::new(Node::Either(values)) };
                Node::Block(vec![each, self.shell_field(syntax, "body")])
            }
            "function_definition" => {
                let (name, body) = (self.field_text(syntax, "name").into(), self.shell_field(syntax, "body"));
                let parameters = (1..10).map(|number| vec![number.to_string()]).collect();
                self.function(Function { name, parameters, body: Node::Return(Box::new(body)), ..Function::default() })
            }
            "pipeline" => Node::Pipe(self.shell_children(syntax)),
            "command" => {
                let words = [fields(syntax, "name"), fields(syntax, "argument")].concat();
                // After a long pipeline, the parser may take the next lines for more arguments.
                let source = self.source;
                let is_one_line = |one: &Syntax<'_>, next: &Syntax<'_>| {
                    let gap = source.get(one.end_byte()..=next.start_byte()).unwrap_or_default();
                    gap.matches('\n').count() == gap.matches("\\\n").count()
                };
                let mut commands = Vec::new();
                for line in words.chunk_by(is_one_line) {
                    let range = line[0].start_byte()..line[line.len() - 1].end_byte();
                    let command = Node::Command { words: line.iter().map(|&word| self.shell(word)).collect(), range };
                    commands.push(self.redirected(command, syntax, syntax));
                }
                Node::Block(commands)
            }
            "redirected_statement" => {
                let body = self.shell_field(syntax, "body");
                self.redirected(body, syntax, syntax)
            }
            // `$(< file)`
            "command_substitution" if syntax.child_by_field_name("redirect").is_some() => {
                self.redirected(Node::Nothing, syntax, syntax)
            }
            _ => Node::Block(self.shell_children(syntax)),
        }
    }

    /// Applies the redirections among the children of `syntax`, which is in `statement`.
    fn redirected(&mut self, mut body: Node, syntax: Syntax<'_>, statement: Syntax<'_>) -> Node {
        for redirect in children(syntax) {
            body = match redirect.kind() {
                "file_redirect" => {
                    let path = Box::new(self.shell_field(redirect, "destination"));
                    match self.text(redirect).trim_start_matches(['0', '1']) {
                        input if input.starts_with('<') => with_input(Node::Contents(path), body),
                        errors if errors.starts_with('2') => body,
                        _ => Node::Redirect { body: Box::new(body), to: path, range: statement.byte_range() },
                    }
                }
                "herestring_redirect" => with_input(Node::Join(self.shell_children(redirect)), body),
                "heredoc_redirect" => {
                    let part = |kind| children(redirect).into_iter().find(|part| part.kind() == kind);
                    let input = part("heredoc_body").map(|document| self.shell(document)).unwrap_or_default();
                    let fed = self.redirected(with_input(input, body), redirect, statement);
                    let piped =
                        Node::Pipe([fed].into_iter().chain(part("pipeline").map(|rest| self.shell(rest))).collect());
                    Node::Block(vec![piped, self.shell_field(redirect, "right")])
                }
                _ => continue,
            };
        }
        body
    }

    /// The parser gives the expansions in it, and not always the text between them.
    fn here_document(&mut self, syntax: Syntax<'_>) -> Node {
        let (mut pieces, mut at) = (Vec::new(), syntax.start_byte());
        for expansion in children(syntax).into_iter().filter(|child| child.kind() != "heredoc_content") {
            pieces.push(Node::Text(self.source.get(at..expansion.start_byte()).unwrap_or_default().into()));
            pieces.push(self.shell(expansion));
            at = expansion.end_byte();
        }
        pieces.push(Node::Text(self.source.get(at..syntax.end_byte()).unwrap_or_default().into()));
        Node::Join(pieces)
    }

    fn shell_field(&mut self, syntax: Syntax<'_>, field: &str) -> Node {
        syntax.child_by_field_name(field).map(|child| self.shell(child)).unwrap_or_default()
    }

    fn shell_children(&mut self, syntax: Syntax<'_>) -> Vec<Node> {
        children(syntax).into_iter().map(|child| self.shell(child)).collect()
    }
}

/// The parser hangs a redirection on a whole list or pipeline, where the shell gives it to the last command.
fn with_input(input: Node, body: Node) -> Node {
    match body {
        Node::Nothing => input,
        Node::Pipe(mut stages) if stages.len() > 1 => {
            let last = stages.pop().unwrap_or_default();
            Node::Block(vec![Node::Test(vec![Node::Pipe(stages)]), Node::Pipe(vec![input, last])])
        }
        body => Node::Pipe(vec![input, body]),
    }
}
