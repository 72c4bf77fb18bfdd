//! Python, JavaScript and TypeScript, whose grammars differ more in names than in shape.

use super::{Lowering, Syntax, children, fields};
use crate::syntax::{Call, Element, Function, Node, Target};

impl<'s> Lowering<'s> {
    pub(super) fn script(&mut self, syntax: Syntax<'_>) -> Node {
        self.deeper(|this| this.script_node(syntax))
    }

    fn script_node(&mut self, syntax: Syntax<'_>) -> Node {
        match syntax.kind() {
            "string_content" | "string_fragment" | "integer" | "number" => Node::Text(self.text(syntax).into()),
            "escape_sequence" => Node::Text(self.text(syntax).replace("\\n", "\n")),
            "string_start" | "string_end" | "type" | "type_annotation" | "interface_declaration" => Node::Nothing,
            "identifier" | "shorthand_property_identifier" | "this" | "attribute" | "member_expression" => {
                match self.dotted(syntax) {
                    Some(path) => Node::Name(path),
                    None => self.member(syntax, "object", Node::Text(self.last_name(syntax).into())),
                }
            }
            "subscript" | "subscript_expression" => {
                let key = self.field(syntax, &["subscript", "index"]);
                self.member(syntax, if syntax.kind() == "subscript" { "value" } else { "object" }, key)
            }
            "string" | "template_string" | "concatenated_string" | "interpolation" | "template_substitution" => {
                Node::Join(self.all(syntax))
            }
            "binary_operator" | "binary_expression" | "boolean_operator" => {
                let (left, right) = (self.field(syntax, &["left"]), self.field(syntax, &["right"]));
                match self.field_text(syntax, "operator") {
                    "+" | "%" => Node::Join(vec![left, right]),
                    "/" => Node::Join(vec![left, Node::Text("/".into()), right]),
                    "or" | "||" | "??" | "|" | "^" | "-" => Node::Either(vec![left, right]),
                    "and" | "&&" => Node::Either(vec![Node::Test(vec![left]), right]),
                    _ => Node::Test(vec![left, right]),
                }
            }
            "comparison_operator" | "not_operator" | "unary_expression" | "if_clause" => Node::Test(self.all(syntax)),
            "conditional_expression" | "ternary_expression" => {
                let mut parts = self.all(syntax);
                if let Some(condition) = parts.get_mut(usize::from(syntax.kind() == "conditional_expression")) {
                    *condition = Node::Test(vec![std::mem::take(condition)]);
                }
                Node::Either(parts)
            }
            "list" | "tuple" | "set" | "array" | "dictionary" | "object" | "expression_list" => {
                Node::List(self.elements(syntax))
            }
            "list_comprehension" | "set_comprehension" | "dictionary_comprehension" | "generator_expression" => {
                let mut parts = self.all(syntax);
                let clauses = parts.split_off(parts.len().min(1));
                Node::Either(vec![Node::Test(clauses), parts.pop().unwrap_or_default()])
            }
            "assignment"
            | "assignment_expression"
            | "named_expression"
            | "variable_declarator"
            | "public_field_definition"
            | "augmented_assignment"
            | "augmented_assignment_expression"
            | "for_in_clause" => self.assignment(syntax),
            "for_statement" | "for_in_statement" if syntax.child_by_field_name("left").is_some() => {
                Node::Test(vec![self.assignment(syntax), self.field(syntax, &["body"])])
            }
            "as_pattern" => {
                let target = Target::Local(vec![self.field_text(syntax, "alias").into()]);
                let value = syntax.named_child(0).map(|value| self.script(value)).unwrap_or_default();
                Node::Assign { target, value: Box::new(value) }
            }
            "call" | "call_expression" | "new_expression" => self.call(syntax),
            "function_definition"
            | "function_declaration"
            | "function_expression"
            | "method_definition"
            | "arrow_function"
            | "lambda" => self.definition(syntax, self.field_text(syntax, "name")),
            "class_definition" | "class_declaration" => {
                self.class = Some(self.field_text(syntax, "name"));
                self.field(syntax, &["body"])
            }
            "return_statement" | "yield" | "yield_expression" => Node::Return(Box::new(Node::Either(self.all(syntax)))),
            "import_statement" | "import_from_statement" => {
                self.import(syntax);
                Node::Nothing
            }
            "module" | "program" | "block" | "statement_block" | "class_body" => Node::Test(self.all(syntax)),
            _ => Node::Either(self.all(syntax)),
        }
    }

    fn member(&mut self, syntax: Syntax<'_>, object: &str, key: Node) -> Node {
        Node::Member { of: Box::new(self.field(syntax, &[object])), key: Box::new(key) }
    }

    fn call(&mut self, syntax: Syntax<'_>) -> Node {
        if let Some(module) = self.dotted(syntax) {
            return Node::Name(module);
        }
        let Some(callee) = first_field(syntax, &["function", "constructor"]) else { return Node::Nothing };
        let arguments = match syntax.child_by_field_name("arguments") {
            Some(list) if matches!(list.kind(), "argument_list" | "arguments") => self.elements(list),
            only => only.map(|only| Element::plain(self.script(only))).into_iter().collect(),
        };
        let path = self.dotted(callee).unwrap_or_else(|| format!(".{}", self.last_name(callee)));
        let receiver = match callee.kind() {
            "identifier" => Node::Nothing,
            "attribute" | "member_expression" => self.field(callee, &["object"]),
            _ => self.script(callee),
        };
        Node::Call(Box::new(Call { receiver, path, arguments, range: syntax.byte_range() }))
    }

    fn assignment(&mut self, syntax: Syntax<'_>) -> Node {
        let (Some(left), Some(right)) =
            (first_field(syntax, &["left", "name"]), first_field(syntax, &["right", "value"]))
        else {
            return Node::Nothing;
        };
        if matches!(right.kind(), "arrow_function" | "function_expression" | "lambda") {
            return self.definition(right, self.text(left).rsplit('.').next().unwrap_or_default());
        }
        let taken_from = self.dotted(right);
        if let (Some(module), "identifier", "call_expression" | "await_expression") =
            (&taken_from, left.kind(), right.kind())
        {
            self.imports.insert(self.text(left), module.clone());
            return Node::Nothing;
        }
        // `const { env } = process` only gives `process.env` a shorter name.
        if let (Some(object), "object_pattern") = (&taken_from, left.kind()) {
            for part in children(left).into_iter().filter(|part| part.kind() != "rest_pattern") {
                let key = first_field(part, &["key", "left"]).unwrap_or(part);
                let name = first_field(part, &["value", "left"]).unwrap_or(part);
                self.imports.insert(self.text(name), format!("{object}.{}", self.text(key)));
            }
            return Node::Nothing;
        }
        let target = match left.kind() {
            "subscript" | "subscript_expression" => {
                let mut objects = std::iter::successors(Some(left), |&part| first_field(part, &["value", "object"]));
                Target::Growing(objects.find_map(|object| self.dotted(object)).unwrap_or_default())
            }
            _ if syntax.kind().starts_with("augmented") => Target::Growing(self.text(left).into()),
            "attribute" | "member_expression" => {
                let (member, object) = (self.text(left), self.field_text(left, "object"));
                let mut steps = vec![Node::Assign {
                    target: Target::Outer(vec![member.into()]),
                    value: Box::new(self.script(right)),
                }];
                // A plain object is sent whole, where a class's fields go their own ways.
                if !matches!(object, "self" | "this" | "process.env" | "exports" | "module") {
                    steps.push(Node::Assign {
                        target: Target::Growing(object.into()),
                        value: Box::new(Node::Name(member.into())),
                    });
                }
                return Node::Test(steps);
            }
            _ if syntax.kind() == "assignment_expression" => Target::Outer(self.names_in(left)),
            _ => Target::Local(self.names_in(left)),
        };
        Node::Assign { target, value: Box::new(self.script(right)) }
    }

    fn definition(&mut self, syntax: Syntax<'_>, name: &str) -> Node {
        let listed = syntax.child_by_field_name("parameters").map_or_else(|| fields(syntax, "parameter"), children);
        let name_of = |parameter| self.names_in(first_field(parameter, &["name", "pattern"]).unwrap_or(parameter));
        let parameters =
            listed.into_iter().map(name_of).filter(|names| names != &["self"] && names != &["cls"]).collect();
        let body = Node::Return(Box::new(self.field(syntax, &["body"])));
        let class = self
            .class
            .filter(|_| syntax.kind() == "method_definition" || self.field_text(syntax, "parameters").contains("self"));
        // Calling a class calls its constructor.
        let name = class.filter(|_| matches!(name, "__init__" | "constructor")).unwrap_or(name);
        self.function(Function {
            name: name.into(),
            is_method: class.is_some(),
            parameters,
            body,
            ..Function::default()
        })
    }

    fn import(&mut self, syntax: Syntax<'_>) {
        let module = first_field(syntax, &["module_name", "source"]).map(|module| module_name(self.text(module)));
        let mut pending = children(syntax);
        while let Some(part) = pending.pop() {
            let (name, alias) = match (part.kind(), module) {
                ("aliased_import" | "import_specifier", _) => {
                    (self.field_text(part, "name"), first_field(part, &["alias", "name"]).unwrap_or(part))
                }
                ("dotted_name", Some(module)) if self.text(part) != module => (self.text(part), part),
                ("identifier", _) => ("", part),
                ("import_clause" | "named_imports" | "namespace_import", _) => {
                    pending.extend(children(part));
                    continue;
                }
                _ => continue,
            };
            let path = format!("{}.{name}", module.unwrap_or_default());
            self.imports.insert(self.text(alias), path.trim_matches('.').into());
        }
    }

    /// The name, if that is all that it is: `a.b.c`, or `require("a").b`.
    fn dotted(&self, mut syntax: Syntax<'_>) -> Option<String> {
        let mut keys = Vec::new();
        loop {
            syntax = match syntax.kind() {
                "attribute" | "member_expression" => {
                    keys.push(self.last_name(syntax));
                    syntax.child_by_field_name("object")?
                }
                "await_expression" | "parenthesized_expression" | "sequence_expression" => children(syntax).pop()?,
                "call_expression" if self.field_text(syntax, "function").ends_with("promisify") => {
                    syntax.child_by_field_name("arguments")?.named_child(0)?
                }
                _ => break,
            };
        }
        let root = match syntax.kind() {
            "identifier" | "shorthand_property_identifier" | "this" | "import" => {
                self.imports.get(self.text(syntax)).map_or(self.text(syntax), String::as_str)
            }
            "call" | "call_expression"
                if matches!(self.field_text(syntax, "function"), "require" | "import" | "__import__") =>
            {
                let module = syntax.child_by_field_name("arguments")?.named_child(0)?;
                // An absolute path may be of a file that the script has just written.
                let is_named =
                    module.kind() == "string" && !self.text(module).trim_start_matches(['"', '\'']).starts_with('/');
                module_name(self.text(is_named.then_some(module)?))
            }
            _ => return None,
        };
        Some([root].into_iter().chain(keys.into_iter().rev()).collect::<Vec<_>>().join("."))
    }

    fn last_name(&self, syntax: Syntax<'_>) -> &'s str {
        first_field(syntax, &["attribute", "property"]).map_or("", |name| self.text(name))
    }

    /// The variables that a pattern binds.
    fn names_in(&self, pattern: Syntax<'_>) -> Vec<String> {
        let (mut names, mut pending) = (Vec::new(), vec![pattern]);
        while let Some(part) = pending.pop() {
            match part.kind() {
                "identifier" | "shorthand_property_identifier_pattern" => names.push(self.text(part).into()),
                "type" | "type_annotation" => {}
                _ => pending.extend(children(part).into_iter().rev()),
            }
        }
        names
    }

    fn elements(&mut self, syntax: Syntax<'_>) -> Vec<Element> {
        let element = |part: Syntax<'_>| match part.kind() {
            "pair" | "keyword_argument" => Element {
                key: first_field(part, &["key", "name"])
                    .map_or("", |key| self.text(key))
                    .trim_matches(['"', '\''])
                    .into(),
                value: self.field(part, &["value"]),
            },
            "shorthand_property_identifier" => Element { key: self.text(part).into(), value: self.script(part) },
            _ => Element::plain(self.script(part)),
        };
        children(syntax).into_iter().map(element).collect()
    }

    fn field(&mut self, syntax: Syntax<'_>, names: &[&str]) -> Node {
        first_field(syntax, names).map(|child| self.script(child)).unwrap_or_default()
    }

    fn all(&mut self, syntax: Syntax<'_>) -> Vec<Node> {
        children(syntax).into_iter().map(|child| self.script(child)).collect()
    }
}

fn first_field<'t>(syntax: Syntax<'t>, names: &[&str]) -> Option<Syntax<'t>> {
    names.iter().find_map(|name| syntax.child_by_field_name(name))
}

/// `node:fs/promises` is `fs`, and `./lib/net.js` is `net`.
fn module_name(written: &str) -> &str {
    let name = written.trim_matches(['"', '\'']).trim_start_matches("node:").trim_end_matches("/promises");
    match name.rsplit_once('/') {
        Some((_, file)) => file.split('.').next().unwrap_or(file),
        None => name.trim_start_matches('.'),
    }
}
