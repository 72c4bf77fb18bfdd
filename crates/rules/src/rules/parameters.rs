//! Whether an agent can fill in each parameter from what it is told.

use doorman_api::Level;
use doorman_safety::text::range_of;
use doorman_scanner::words::{content_words, is_one_of, words};
use doorman_tape::{
    catalog::{Item, push_key},
    json::member,
    protocol::Revision,
    schema,
    schema::type_names,
};
use foldhash::HashSet;
use serde_json::Value;

use super::{ANY, Evidence, Rule, Scoring, Source, Tally, since, tally::Spot, telling};

/// A description this long is judged by its start, however many parameters refer to it.
const ENOUGH_BYTES: usize = 400;
const SPEAKS_FOR_ITSELF: [&str; 6] = ["enum", "const", "format", "pattern", "examples", "properties"];

pub const RULES: &[Rule] = &[
    Rule {
        id: "undocumented-parameter",
        level: Level::Warning,
        scoring: Scoring::Earns(22),
        revisions: ANY,
        summary: "A parameter has no description, or one that tells nothing",
        reason: "The agent has to guess what to send. A parameter that the tool's description explains counts as \
                 documented. Half credit goes to an `enum`, to a mere mention there, and to a description that only repeats \
                 the name. Words that could be said of any parameter, or that are said of most, tell nothing.",
        fix: "Add a `description` that says what the value means and where it comes from.",
        source: Source::Doorman,
        passing: r#"[{"name": "open", "inputSchema": {"properties": {"ref": {"description": "A branch, tag or commit."}}}}]"#,
        failing: r#"[{"name": "open", "inputSchema": {"properties": {"ref": {"type": "string"}}}}]"#,
        check: undocumented_parameter,
    },
    Rule {
        id: "unfillable-parameter",
        level: Level::Warning,
        scoring: Scoring::Costs(30),
        revisions: ANY,
        summary: "A parameter is described, but not well enough to fill",
        reason: "A date with no format, a choice with no options or an object with no fields is sent wrong first.",
        fix: "Add a `format`, an `enum` or `properties`, or give an example in the description.",
        source: Source::Doorman,
        passing: r#"[{"name": "book", "inputSchema": {"properties": {
  "date": {"type": "string", "description": "Day of arrival, as YYYY-MM-DD."}}}}]"#,
        failing: r#"[{"name": "book", "inputSchema": {"properties": {
  "date": {"type": "string", "description": "Day of arrival."}}}}]"#,
        check: unfillable_parameter,
    },
    Rule {
        id: "undocumented-output",
        level: Level::Note,
        scoring: Scoring::Advice,
        revisions: since(Revision::Jun2025),
        summary: "An output schema has fields with no description",
        reason: "Descriptions help an agent pass one tool's output to another. The schema itself is optional, so a \
                 server that gives one is never scored below a server that does not.",
        fix: "Describe each field of `outputSchema`.",
        source: Source::Doorman,
        passing: r#"[{"name": "ping", "outputSchema": {"properties": {"rtt": {"description": "Round trip, in ms."}}}}]"#,
        failing: r#"[{"name": "ping", "outputSchema": {"properties": {"rtt": {"type": "number"}}}}]"#,
        check: |evidence, tally| {
            for tool in evidence.catalog.tools() {
                let fields = parameters(tool, "outputSchema");
                // An SDK wraps a plain return value in this field, and gives the author no way to describe it.
                let is_a_wrapper = matches!(&fields[..], [only] if only.name == "result");
                let bare = fields.into_iter().find(|field| field.description.is_none() && !is_a_wrapper);
                tally.judge(bare.map(|field| field.spot("this field has no description")));
            }
        },
    },
];

struct Parameter<'a> {
    tool: Item<'a>,
    /// The keys that lead to it from the tool.
    path: Vec<&'a str>,
    name: &'a str,
    facets: Vec<&'a Value>,
    description: Option<&'a str>,
}

/// The properties of a schema. One that is only a wrapper, with no description, is replaced by its own properties.
fn parameters<'a>(tool: Item<'a>, schema_key: &'a str) -> Vec<Parameter<'a>> {
    let root = &tool.value[schema_key];
    let (mut found, mut opened) = (Vec::new(), HashSet::default());
    let mut wrappers = vec![(vec![schema_key], schema::facets(root, root))];
    while let Some((path, facets)) = wrappers.pop() {
        let objects = facets
            .iter()
            .enumerate()
            .filter_map(|(index, facet)| Some((index, member(facet, "properties").as_object()?)));
        // Each object is opened once, so references cannot multiply the work.
        for (index, properties) in objects.filter(|(_, properties)| opened.insert(std::ptr::from_ref(*properties))) {
            for (name, property) in properties {
                let is_direct = index == 0 && path.last().is_some_and(|key| !key.is_empty());
                let mut path = path.clone();
                // An empty key ends the pointer where a reference or a branch takes over.
                path.extend(if is_direct { vec!["properties", name] } else { vec![""] });
                let facets = schema::facets(root, property);
                let description =
                    schema::description(&facets).map(|text| &text[..text.floor_char_boundary(ENOUGH_BYTES)]);
                if description.is_none()
                    && path.len() < 5
                    && facets.iter().any(|facet| member(facet, "properties").is_object())
                {
                    wrappers.push((path, facets));
                } else {
                    found.push(Parameter { tool, path, name, facets, description });
                }
            }
        }
    }
    found
}

impl<'a> Parameter<'a> {
    fn spot(&self, reason: &'static str) -> Spot<'a> {
        let mut pointer = self.tool.pointer("");
        let _ = self.path.iter().all(|key| !key.is_empty() && push_key(&mut pointer, key));
        let spot = Spot::at(pointer, reason);
        match self.description {
            Some(description) => spot.quoting(description).related(Some(self.name)),
            None => spot.quoting(self.name),
        }
    }

    fn has(&self, keywords: &[&str]) -> bool {
        self.facets.iter().any(|facet| keywords.iter().any(|keyword| !member(facet, keyword).is_null()))
    }

    fn is_only(&self, type_name: &str) -> bool {
        let mut types = self
            .facets
            .iter()
            .flat_map(|facet| type_names(facet.get("type")))
            .filter(|&name| name != "null")
            .peekable();
        types.peek().is_some() && types.all(|name| name == type_name)
    }

    fn only_repeats_its_name(&self) -> bool {
        let name = telling::sorted(content_words(self.name));
        self.description.is_some_and(|text| content_words(text).all(|word| telling::holds(&name, &word)))
            && !self.has(&SPEAKS_FOR_ITSELF)
    }

    fn why_unfillable(&self) -> Option<&'static str> {
        let text = self.description?;
        let gives_a_lead = text.contains(|c: char| c.is_ascii_digit() || "'\"`{[(:|/,=".contains(c) || !c.is_ascii())
            || words(text).any(|word| {
                is_one_of(
                    word,
                    &[
                        "or",
                        "example",
                        "like",
                        "see",
                        "from",
                        "iso",
                        "yyyy",
                        "unix",
                        "format",
                        "mime",
                        "key",
                        "id",
                        "variables",
                    ],
                )
            });
        if gives_a_lead
            || words(text).nth(12).is_some()
            || self.has(&["enum", "const", "format", "pattern", "examples", "example", "default", "$ref"])
            || self.only_repeats_its_name()
        {
            return None;
        }
        let subject = words(self.name).last()?;
        let has_fields = self.has(&["properties", "patternProperties"])
            || self
                .facets
                .iter()
                .any(|facet| facet["additionalProperties"].as_object().is_some_and(|each| !each.is_empty()));
        if self.is_only("string")
            && is_one_of(subject, &["date", "time", "datetime", "timestamp", "since", "until", "duration"])
        {
            Some("nothing says how to write this date or time")
        } else if self.is_only("string")
            && is_one_of(subject, &["mode", "type", "kind", "status", "action", "level", "sort"])
        {
            Some("nothing says which values this takes")
        } else if self.is_only("object") && !has_fields {
            Some("nothing says which fields this object has")
        } else {
            None
        }
    }
}

/// The names that a description explains, as docstrings do: `name: ...`, `name (type): ...`, or in quotes.
fn explained_names(description: &str) -> HashSet<&str> {
    let names = description.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|name| !name.is_empty());
    let is_explained = |name: &&str| {
        let after = &description[range_of(name, description).end..];
        name.contains('_')
            || [":", "：", " (", " - ", " – ", " — ", " : ", "=", "`", "'", "\"", "**"]
                .iter()
                .any(|mark| after.starts_with(mark))
    };
    names.filter(is_explained).collect()
}

/// The descriptions that tell nothing, with their parameters' names. A parameter that many tools share counts once.
fn empty_descriptions<'a>(parameters: impl Iterator<Item = &'a Parameter<'a>>) -> HashSet<(&'a str, &'a str)> {
    let described: HashSet<_> =
        parameters.filter_map(|parameter| Some((parameter.name, parameter.description?))).collect();
    let mut described = Vec::from_iter(described);
    described.sort_unstable();
    let tellings = telling::of_all(described.iter().map(|&(name, text)| (text, telling::stems(name))));
    described.into_iter().zip(tellings).filter(|(_, telling)| telling.amount() == 0).map(|(key, _)| key).collect()
}

fn undocumented_parameter(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    let all: Vec<_> = evidence.catalog.tools().map(|tool| parameters(tool, "inputSchema")).collect();
    let empty = empty_descriptions(all.iter().flatten());
    for ((tool, parameters), telling) in evidence.catalog.tools().zip(&all).zip(evidence.tellings()) {
        // Naming the parameters in a description that tells nothing explains none of them.
        let description = tool.text("description").filter(|_| telling.amount() > 0).unwrap_or_default();
        let explained = std::cell::LazyCell::new(|| explained_names(description));
        let mentioned = std::cell::LazyCell::new(|| content_words(description).collect::<HashSet<_>>());
        for parameter in parameters {
            let spot = match parameter.description {
                None if parameter.has(&["const"]) => None,
                None if parameter.has(&["enum"]) => {
                    Some(parameter.spot("nothing says what its values mean").share(500))
                }
                None if content_words(parameter.name).all(|word| mentioned.contains(&word)) => {
                    Some(parameter.spot("the tool's description mentions it, and nothing describes it").share(500))
                }
                None => Some(parameter.spot("this parameter has no description")),
                Some(_) if parameter.only_repeats_its_name() => {
                    Some(parameter.spot("this only repeats the parameter's name").share(500))
                }
                Some(text) if empty.contains(&(parameter.name, text)) && !parameter.has(&SPEAKS_FOR_ITSELF) => {
                    Some(parameter.spot("this tells nothing beyond the parameter's name").share(600))
                }
                Some(_) => None,
            };
            tally.judge(spot.filter(|_| !explained.contains(parameter.name)));
        }
    }
}

fn unfillable_parameter(evidence: &Evidence<'_>, tally: &mut Tally<'_>) {
    for tool in evidence.catalog.tools() {
        let explained = std::cell::LazyCell::new(|| explained_names(tool.text("description").unwrap_or_default()));
        for parameter in parameters(tool, "inputSchema") {
            let reason = parameter.why_unfillable().filter(|_| !explained.contains(parameter.name));
            tally.judge(reason.map(|reason| parameter.spot(reason)));
        }
    }
}
