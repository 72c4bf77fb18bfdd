//! SARIF 2.1.0, for code scanning.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use doorman_api::{Finding, Level, Waived};
use doorman_audit::{output::CATALOG_FILE, saved};
use doorman_harness::Machine;
use doorman_inventory::{
    lock,
    scan::{CHECKS, Item, Scan},
};
use doorman_rules::{Judged, rules, rules::Rule};
use doorman_safety::text::printable;
use doorman_skill::SKILL_FILE;
use doorman_tape::{Header, Transport, sha256_hex};
use jsonc_parser::{ast, common::Ranged};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const NOT_AS_LOCKED: &str = "not-as-locked";
const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What one target adds to the run.
#[derive(Default)]
pub struct Part {
    results: Vec<Value>,
    grades: Vec<Value>,
    failures: Vec<Value>,
}

pub fn document(parts: Vec<Part>) -> String {
    let failures: Vec<_> = parts.iter().flat_map(|part| &part.failures).collect();
    let run = json!({
        "tool": {"driver": {"name": "Doorman", "version": env!("CARGO_PKG_VERSION"), "rules": descriptors()}},
        "invocations": [{"executionSuccessful": failures.is_empty(), "toolExecutionNotifications": failures}],
        "results": parts.iter().flat_map(|part| &part.results).collect::<Vec<_>>(),
        "properties": {"grades": parts.iter().flat_map(|part| &part.grades).collect::<Vec<_>>()},
    });
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}

pub fn part(header: &Header, judged: &Judged) -> Part {
    let report = match &judged.report {
        Ok(report) => report,
        Err(failure) => return Part { failures: vec![notification(&header.target, failure)], ..Part::default() },
    };
    // Code scanning wants a file. For a live server that is the catalog as `--out` writes it.
    let is_file = matches!(header.transport, Transport::SavedCatalog | Transport::Document)
        && Path::new(&header.target).is_file();
    let of_folder = |finding: &Finding| {
        let text =
            judged.catalog.root().pointer(&finding.pointer)?.as_str().filter(|_| judged.catalog.is_of_files())?;
        let target = Path::new(&header.target);
        let path = match &finding.item {
            Some(name) if is_file => target.with_file_name(name),
            None if is_file => return None,
            name => target.join(name.as_deref().unwrap_or(SKILL_FILE)),
        };
        let path = path.to_string_lossy().replace('\\', "/");
        Some((utf8_percent_encode(&path, NOT_IN_A_PATH).to_string(), Lines::of(text).of_finding(finding)))
    };
    let (path, text) = if is_file {
        (header.target.replace('\\', "/"), saved::read_text(Path::new(&header.target)).unwrap_or_default())
    } else {
        (CATALOG_FILE.to_owned(), format!("{:#}", judged.catalog.root()))
    };
    let (uri, lines) = (utf8_percent_encode(&path, NOT_IN_A_PATH).to_string(), Lines::of(&text));
    let result = |finding: &Finding| {
        let mut result = result(finding, &header.target);
        let (uri, line) = of_folder(finding).unwrap_or_else(|| (uri.clone(), lines.of_finding(finding)));
        result["locations"] = locations(&uri, line, finding);
        result
    };
    let waived = report.waived.iter().map(|waived| suppressed(result(&waived.finding), waived));
    let summary = &report.summary;
    let grade = json!({"target": header.target, "grade": summary.grade.grade, "score": summary.grade.score, "basis": summary.basis});
    Part {
        results: report.findings.iter().map(result).chain(waived).collect(),
        grades: vec![grade],
        failures: Vec::new(),
    }
}

/// Each finding points into the item's own file, or at a server's name in the file that declares it.
pub fn of_scan(scan: &Scan, machine: &Machine) -> Part {
    let mut part = Part::default();
    let uri_of = |path: &Path| {
        let path =
            path.strip_prefix(&machine.root).map_or_else(|_| machine.shown(path), |rest| rest.to_string_lossy().into());
        utf8_percent_encode(&path.replace('\\', "/"), NOT_IN_A_PATH).to_string()
    };
    let mut texts = HashMap::new();
    for item in &scan.items {
        let target = format!("{} {} in {}", item.kind, item.name, item.source);
        let mut located = |finding: &Finding| {
            let (path, sought) = place_of(finding, item, machine);
            let text = texts
                .entry(path.clone())
                .or_insert_with(|| doorman_files::read(&path).ok().flatten().unwrap_or_default());
            let line = text[..text.find(&sought).unwrap_or(0)].matches('\n').count() + 1;
            let mut result = result(finding, &target);
            if finding.item.is_some() {
                result["message"]["text"] =
                    format!("{}: {}", inert(&item.name), result["message"]["text"].as_str().unwrap_or_default()).into();
            }
            result["locations"] = locations(&uri_of(&path), line, finding);
            result
        };
        part.results.extend(item.findings().into_iter().map(&mut located));
        let waived = item.waived.iter().chain(item.report().into_iter().flat_map(|report| &report.waived));
        part.results.extend(waived.map(|waived| suppressed(located(&waived.finding), waived)));
        part.failures.extend(item.outcome.failure().map(|reason| notification(&target, reason)));
        part.grades.extend(item.report().map(|report| &report.summary).map(|summary| {
            json!({"target": target, "grade": summary.grade.grade, "score": summary.grade.score, "basis": summary.basis})
        }));
    }
    part.results.extend(scan.drift.iter().flatten().map(|drift| {
        let text = inert(&format!("{} {} in {}: {}", drift.kind, drift.name, drift.source, drift.described()));
        let place = json!({"artifactLocation": {"uri": lock::FILE}, "region": {"startLine": 1}});
        json!({"ruleId": NOT_AS_LOCKED, "level": "error", "message": {"text": text}, "locations": [{"physicalLocation": place}]})
    }));
    part
}

/// The file, and the text to look for in it.
fn place_of(finding: &Finding, item: &Item, machine: &Machine) -> (PathBuf, String) {
    if item.server.is_some() {
        return (item.path.clone(), item.name.clone());
    }
    let name = finding.item.as_deref().unwrap_or(SKILL_FILE);
    let named = [item.path.join(name), machine.root.join(name)];
    let is_its_own = |path: &PathBuf| {
        path.is_file() && item.files.contains_key(name) && item.path.file_name() != Some(name.as_ref())
    };
    let marked = finding.mark.and_then(|[start, end]| finding.excerpt[start as usize..end as usize].lines().next());
    (
        named.into_iter().find(is_its_own).unwrap_or_else(|| item.path.clone()),
        marked.or(name.rsplit('.').next()).unwrap_or_default().into(),
    )
}

fn locations(uri: &str, line: usize, finding: &Finding) -> Value {
    json!([{
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}},
        "logicalLocations": [{"name": finding.item.as_deref().unwrap_or("server"), "fullyQualifiedName": finding.pointer}],
    }])
}

fn suppressed(mut result: Value, waived: &Waived) -> Value {
    result["suppressions"] = json!([{"kind": "external", "justification": waived.because}]);
    result
}

fn notification(target: &str, reason: impl std::fmt::Display) -> Value {
    json!({"level": "error", "message": {"text": inert(&format!("{target}: {reason}"))}})
}

fn descriptors() -> Vec<Value> {
    let of_checks = CHECKS.map(|check| {
        json!({
            "id": check.id,
            "shortDescription": {"text": check.summary},
            "fullDescription": {"text": check.reason},
            "help": {"text": check.fix},
            "defaultConfiguration": {"level": level(check.level)},
        })
    });
    let of_the_lock =
        json!({"id": NOT_AS_LOCKED, "shortDescription": {"text": "It differs from what the team reviewed"}});
    rules::all().map(descriptor).chain(of_checks).chain([of_the_lock]).collect()
}

fn descriptor(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.reason},
        "help": {"text": rule.fix, "markdown": rule.explanation()},
        "defaultConfiguration": {"level": level(rule.level)},
    })
}

fn result(finding: &Finding, target: &str) -> Value {
    let subject = finding.item.as_deref().unwrap_or(target);
    let quoted = if finding.excerpt.is_empty() { String::new() } else { format!(": \"{}\"", finding.excerpt) };
    // It leaves out the item's index, so that an alert survives a change in the list's order.
    let within_item = finding.pointer.splitn(4, '/').nth(3).unwrap_or_default();
    let identity = [target, &finding.rule, subject, within_item, &finding.reason].join("\0");
    json!({
        "ruleId": finding.rule,
        "level": level(finding.level),
        "message": {"text": inert(&format!("{subject}: {}{quoted}", finding.reason))},
        "partialFingerprints": {"doorman/v1": sha256_hex(identity)},
        "properties": {"level": finding.level},
    })
}

/// In a SARIF message, brackets make a link and braces a placeholder.
fn inert(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

fn level(level: Level) -> &'static str {
    match level {
        Level::Hostile | Level::Error => "error",
        Level::Suspect | Level::Warning | Level::Steering => "warning",
        Level::Note => "note",
    }
}

/// Finds the line of a file that a finding is about.
struct Lines<'a> {
    text: &'a str,
    breaks: Vec<usize>,
    tree: Option<ast::Value<'a>>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        let tree = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())
            .ok()
            .and_then(|parsed| parsed.value);
        Self { text, breaks: text.match_indices('\n').map(|(at, _)| at).collect(), tree }
    }

    fn of_finding(&self, finding: &Finding) -> usize {
        let offset = match &self.tree {
            Some(tree) => Some(offset_in(tree, &finding.pointer)),
            None => finding
                .mark
                .and_then(|[start, end]| self.text.find(finding.excerpt[start as usize..end as usize].lines().next()?)),
        };
        self.breaks.partition_point(|&at| at < offset.unwrap_or(0)) + 1
    }
}

/// Follows the pointer as far as the file allows. A file may be a whole reply, or only the array of tools.
fn offset_in(tree: &ast::Value<'_>, pointer: &str) -> usize {
    let mut node = tree.as_object().and_then(|reply| reply.get("result")).map_or(tree, |result| &result.value);
    for segment in pointer.split('/').skip(if node.as_array().is_some() { 2 } else { 1 }) {
        let child = match node {
            ast::Value::Object(object) => {
                object.get(&segment.replace("~1", "/").replace("~0", "~")).map(|member| &member.value)
            }
            ast::Value::Array(array) => segment.parse().ok().and_then(|index: usize| array.elements.get(index)),
            _ => None,
        };
        let Some(child) = child else { break };
        node = child;
    }
    node.start()
}
