//! Derives a grade again from its tape, and compares it with what was claimed.

use std::path::Path;

use doorman_api::{Audit, AuditResult};
use doorman_grade::RUBRIC;
use doorman_mcp::network::parse_http_url;
use doorman_process::{Exit, Refusal};
use doorman_rules::{Judged, judge, markdown, read_catalog};
use doorman_safety::{
    ServerId,
    text::{plural, printable, shorten},
};
use doorman_tape::{Header, MAX_TAPE_BYTES, Tape, Transport, catalog::Catalog};
use serde_json::{Value, json};
use url::Url;

use crate::{
    output,
    output::{GRADE_FILE, TAPE_FILE},
    saved,
    service::Service,
};

const SHOWN_DIFFERENCES: usize = 10;
/// Written out with indentation, a catalog can be several times the size of its tape.
const MAX_FILE_BYTES: usize = 8 * MAX_TAPE_BYTES;

/// A tape, and what is said to follow from it.
struct Claim<'a> {
    tape: Vec<u8>,
    evidence_sha256: Option<String>,
    rubric: Option<String>,
    origin: Origin<'a>,
}

enum Origin<'a> {
    Folder(&'a Path),
    Service { audit_id: String, server_url: String, result: Box<AuditResult> },
}

/// What came of it, and the detail, which is safe to print.
pub struct Check {
    pub outcome: Outcome,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Verified,
    Refuted,
    OtherRubric,
    NoGrade,
}

impl Outcome {
    pub fn words(self) -> &'static str {
        match self {
            Self::Verified => "verified",
            Self::Refuted => "not verified",
            Self::OtherRubric => "not re-derived",
            Self::NoGrade => "no grade",
        }
    }

    pub fn exit(self) -> Exit {
        match self {
            Self::Verified => Exit::Fine,
            Self::Refuted => Exit::No,
            Self::OtherRubric | Self::NoGrade => Exit::NotMeasured,
        }
    }
}

/// For a folder, a file in one, or an audit's id or URL.
pub async fn of_subject(subject: &str, api: &Url) -> anyhow::Result<Check> {
    let path = Path::new(subject);
    let claim = if path.is_dir() {
        from_folder(path)?
    } else if let Some(folder) = path.parent().filter(|_| path.is_file()) {
        if !folder.join(GRADE_FILE).exists() {
            return Err(Refusal::not_measured(format!("{subject} is not in a folder that `report --out` wrote")));
        }
        from_folder(folder)?
    } else {
        from_service(subject, api).await?
    };
    Ok(check(&claim))
}

/// A published audit whose grade follows from its tape.
pub struct Verified {
    pub audit_id: String,
    pub server_url: String,
    pub result: AuditResult,
    pub catalog: Catalog,
}

/// An audit that does not verify is an error.
pub async fn published(audit: &str, api: &Url) -> anyhow::Result<Verified> {
    let claim = from_service(audit, api).await?;
    match (check(&claim), claim.origin) {
        (Check { outcome: Outcome::Verified, .. }, Origin::Service { audit_id, server_url, result }) => {
            let catalog = read_catalog(&Tape::parse(&String::from_utf8_lossy(&claim.tape))?).unwrap_or_default();
            Ok(Verified { audit_id, server_url, result: *result, catalog })
        }
        (Check { outcome, detail }, _) => Err(Refusal(outcome.exit(), format!("{}: {detail}", outcome.words())).into()),
    }
}

fn from_folder(folder: &Path) -> anyhow::Result<Claim<'_>> {
    let read = |name: &str, limit| {
        let path = folder.join(name);
        saved::read_bytes(&path, limit)
            .map_err(|error| Refusal::not_measured(format!("cannot read {}: {error}", path.display())))
    };
    let grade: Value = serde_json::from_str(&decode(&read(GRADE_FILE, MAX_FILE_BYTES)?)).unwrap_or_default();
    let field = |key: &str| grade[key].as_str().map(str::to_owned);
    let tape = read(TAPE_FILE, MAX_TAPE_BYTES)?;
    Ok(Claim {
        tape,
        evidence_sha256: field("evidence_sha256"),
        rubric: field("rubric"),
        origin: Origin::Folder(folder),
    })
}

async fn from_service(subject: &str, api: &Url) -> anyhow::Result<Claim<'static>> {
    let (api, id) =
        match subject.rsplit_once("/grade/").or(subject.rsplit_once("/audit/")).filter(|_| subject.contains("://")) {
            Some((base, rest)) => {
                (parse_http_url(base).map_err(Refusal::usage)?, rest.split(['/', '?', '#']).next().unwrap_or(rest))
            }
            // A mistyped path is not sent to the service.
            None if subject.len() == 36 && subject.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') => {
                (api.clone(), subject)
            }
            None => {
                let kinds = if Path::new(subject).is_dir() {
                    "a published audit's id or URL"
                } else {
                    "a folder, an audit's id or an audit's URL"
                };
                return Err(Refusal::not_measured(format!("`{subject}` is not {kinds}")));
            }
        };
    let service = Service::new(api, None)?;
    let Audit { audit, result, failure, .. } = service.audit(id).await.map_err(Refusal::not_measured)?;
    let Some(result) = result else {
        return Err(Refusal::not_measured(format!(
            "the audit has no grade: {}",
            failure.as_deref().unwrap_or("it has not finished")
        )));
    };
    Ok(Claim {
        tape: service.tape(id).await.map_err(Refusal::not_measured)?,
        evidence_sha256: Some(result.summary.evidence_sha256.clone()),
        rubric: Some(result.summary.rubric.clone()),
        origin: Origin::Service { audit_id: id.into(), server_url: audit.server_url, result: Box::new(result) },
    })
}

fn check(claim: &Claim<'_>) -> Check {
    let refute = |reason: &str| Check { outcome: Outcome::Refuted, detail: reason.into() };
    let hash = doorman_tape::sha256_hex(&claim.tape);
    if claim.evidence_sha256.as_ref() != Some(&hash) {
        let claimed = claim.evidence_sha256.as_deref().map_or("none that can be read".into(), printable);
        return refute(&format!("the tape's SHA-256 is {hash}, and the grade names {claimed}"));
    }
    let text = String::from_utf8_lossy(&claim.tape);
    if let Some(rubric) = doorman_tape::rubric_of(&text).filter(|rubric| rubric != RUBRIC) {
        if claim.rubric.as_ref().is_some_and(|claimed| *claimed != rubric) {
            return refute("the grade and its tape name different rubrics");
        }
        let versions = format!("it was graded by rubric {}, and this release has rubric {RUBRIC}", printable(&rubric));
        return Check { outcome: Outcome::OtherRubric, detail: format!("the tape's hash matches, but {versions}") };
    }
    let tape = match Tape::parse(&text) {
        Ok(tape) => tape,
        Err(error) => return refute(&printable(&error.to_string())),
    };
    let judged = judge(&tape);
    let differences = match &claim.origin {
        Origin::Folder(folder) => compare_folder(folder, &tape, &judged),
        Origin::Service { server_url, result, .. } => compare_published(server_url, result, &tape, &judged),
    };
    match &judged.report {
        _ if !differences.is_empty() => {
            refute(&format!("the tape gives something else\n  {}", differences.join("\n  ")))
        }
        Ok(report) => {
            let (summary, target) = (&report.summary, printable(&tape.header.target));
            let waived =
                if report.waived.is_empty() { String::new() } else { format!(" and {} waived", report.waived.len()) };
            let findings = plural(report.findings.len(), "finding");
            let grade = format!("{} {} ({})", summary.grade.grade, summary.grade.score, summary.basis);
            Check {
                outcome: Outcome::Verified,
                detail: format!("{target} is {grade}, with {findings}{waived}\n  tape {hash}"),
            }
        }
        Err(failure) => Check {
            outcome: Outcome::NoGrade,
            detail: format!("the tape is intact, and says: {}", printable(&failure.reason)),
        },
    }
}

/// The tape is compared by its bytes. The other files may have been saved again with other line ends or indentation.
fn compare_folder(folder: &Path, tape: &Tape, judged: &Judged) -> Vec<String> {
    let mut differences = Vec::new();
    for (name, derived) in
        output::files(&tape.header.target, judged).into_iter().rev().filter(|(name, _)| *name != TAPE_FILE)
    {
        let stored = match saved::read_bytes(&folder.join(name), MAX_FILE_BYTES) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            stored => decode(&stored.unwrap_or_default()),
        };
        if stored == derived {
            continue;
        }
        match (serde_json::from_str(&stored), serde_json::from_str(&derived)) {
            (Ok(stored), Ok(derived)) => compare(name, &stored, &derived, &mut differences),
            _ => differences.push(format!("{name} is not what the tape gives")),
        }
    }
    differences
}

fn compare_published(server_url: &str, published: &AuditResult, tape: &Tape, judged: &Judged) -> Vec<String> {
    let header = &tape.header;
    let Ok(report) = &judged.report else { return vec!["the tape gives no grade".into()] };
    let is_steered = !header.waivers.is_empty() || header.needed_for.is_some() || !header.allowed_tools.is_empty();
    if is_steered || !is_an_audit_of(server_url, header) {
        return vec!["the tape is not a plain audit of this server".into()];
    }
    let recipe = markdown::recipe(&header.target, report, &judged.catalog);
    let (summary, details) = report.clone().abridged().into_published();
    let mut differences = Vec::new();
    compare("", &json!(published.summary), &json!(summary), &mut differences);
    compare("/grade_json", &json!(published.grade_json), &json!(details), &mut differences);
    compare("/recipe_md", &json!(published.recipe_md), &json!(recipe), &mut differences);
    differences
}

fn is_an_audit_of(server_url: &str, header: &Header) -> bool {
    match (ServerId::parse(server_url), ServerId::parse(&header.target), &header.package) {
        (Ok(ServerId::Package(wanted)), Ok(ServerId::Package(release)), Some(package)) => {
            let is_one_release = release.version() == Some(&package.version);
            is_one_release
                && wanted.admits(&release)
                && header.transport == Transport::Stdio
                && !package.start.is_hinted
        }
        (Ok(wanted @ ServerId::Url(_)), Ok(audited), None) => {
            wanted == audited && matches!(header.transport, Transport::StreamableHttp | Transport::Sse)
        }
        _ => false,
    }
}

fn compare(place: &str, claimed: &Value, derived: &Value, differences: &mut Vec<String>) {
    let mut descend = |key: &str, claimed, derived| compare(&format!("{place}/{key}"), claimed, derived, differences);
    match (claimed, derived) {
        (Value::Object(ours), Value::Object(theirs))
            if ours.len() == theirs.len() && ours.keys().all(|key| theirs.contains_key(key)) =>
        {
            for (key, value) in ours {
                descend(key, value, &theirs[key]);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (one, other)) in ours.iter().zip(theirs).enumerate() {
                descend(&index.to_string(), one, other);
            }
        }
        (Value::Number(one), Value::Number(other)) if one.as_f64() == other.as_f64() => {}
        _ if claimed == derived || differences.len() >= SHOWN_DIFFERENCES => {}
        _ => {
            let show = |value: &Value| match value {
                Value::Array(elements) => plural(elements.len(), "element"),
                Value::Object(members) => plural(members.len(), "member"),
                scalar => shorten(&scalar.to_string(), 80).into_owned(),
            };
            differences.push(
                printable(&format!("{place}: claimed {}, derived {}", show(claimed), show(derived))).into_owned(),
            );
        }
    }
}

fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}
