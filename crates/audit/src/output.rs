//! The result of one audit as a line of JSON, and as a folder of files.

use std::path::Path;

use doorman_api::Report;
use doorman_files::{Problem, Staged};
use doorman_grade::Band;
use doorman_process::Exit;
use doorman_rules::{Judged, markdown};
use doorman_safety::text::printable_json;
use doorman_tape::sha256_hex;
use serde::Serialize;
use utoipa::openapi::{Object, Type};

const ONLY_JSON: &str = "these types hold only what JSON can";

pub const GRADE_FILE: &str = "grade.json";
pub const TAPE_FILE: &str = "transcripts.jsonl";
pub const CATALOG_FILE: &str = "catalog.json";

/// One line of `--json`, and the content of `grade.json`.
#[derive(Serialize, utoipa::ToSchema)]
#[serde(untagged)]
pub enum Line<'a> {
    Graded {
        /// The URL, command or file, with secrets masked.
        target: &'a str,
        #[serde(flatten)]
        report: &'a Report,
    },
    NotMeasured(NotMeasured<'a>),
}

/// The keys of a grade are all present, so that a script can read any line in the same way.
#[derive(Default, Serialize, utoipa::ToSchema)]
pub struct NotMeasured<'a> {
    target: &'a str,
    #[schema(schema_with = null, required)]
    grade: (),
    #[schema(schema_with = null, required)]
    score: (),
    #[schema(schema_with = null, required)]
    hard_fail: (),
    #[schema(schema_with = null, required)]
    layers: (),
    #[schema(schema_with = null, required)]
    fingerprint: (),
    #[schema(value_type = Vec<doorman_api::Finding>, max_items = 0)]
    findings: [(); 0],
    /// Why there is no grade.
    error: &'a str,
    /// The server's own words on it, such as its login challenge or the end of its stderr.
    detail: Option<&'a str>,
    /// The SHA-256 of the tape, if there is one.
    evidence_sha256: Option<String>,
}

fn null() -> Object {
    Object::with_type(Type::Null)
}

impl<'a> Line<'a> {
    pub fn to_text(&self) -> String {
        printable_json(serde_json::to_string(self).expect(ONLY_JSON)) + "\n"
    }

    pub fn of(target: &'a str, judged: &'a Judged) -> Self {
        match &judged.report {
            Ok(report) => Self::Graded { target, report },
            Err(failure) => Self::NotMeasured(NotMeasured {
                target,
                error: &failure.reason,
                detail: failure.detail.as_deref(),
                evidence_sha256: Some(sha256_hex(&judged.tape)),
                ..NotMeasured::default()
            }),
        }
    }
}

pub fn exit_of(judged: &Judged) -> Exit {
    match &judged.report {
        Ok(report) if report.summary.grade.grade == Band::F => Exit::No,
        Ok(_) => Exit::Fine,
        Err(_) => Exit::NotMeasured,
    }
}

/// Every file of an audit's folder, by name. `grade.json` is last, so that it is there only when the rest is.
pub fn files(target: &str, judged: &Judged) -> [(&'static str, String); 5] {
    let (report, recipe) = match &judged.report {
        Ok(report) => (markdown::report(target, report), markdown::recipe(target, report, &judged.catalog)),
        Err(failure) => (markdown::failure("Report", target, failure), markdown::failure("Recipe", target, failure)),
    };
    [
        (TAPE_FILE, judged.tape.clone()),
        // Part of a catalog must not pass for the whole when it is graded or compared later.
        (CATALOG_FILE, if judged.is_whole { pretty(&judged.catalog) } else { "null\n".into() }),
        ("report.md", report),
        ("recipe.md", recipe),
        (GRADE_FILE, pretty(&Line::of(target, judged))),
    ]
}

pub fn write_folder(folder: &Path, target: &str, judged: &Judged) -> Result<(), Problem> {
    // All are written before any is renamed, so a full disk leaves an earlier audit in the folder as it was.
    let stage = |(name, content): (&str, String)| Staged::new(&folder.join(name), content.as_bytes());
    let staged: Vec<_> = files(target, judged).into_iter().map(stage).collect::<Result<_, _>>()?;
    staged.into_iter().try_for_each(Staged::commit)
}

fn pretty(value: &impl Serialize) -> String {
    printable_json(serde_json::to_string_pretty(value).expect(ONLY_JSON)) + "\n"
}
