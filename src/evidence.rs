//! Checks what a runner sends: the tape's hash, a chunk at a time, and the score.

use doorman_api::{Depth, ErrorCode, Lease, Report, Summary};
use doorman_grade::{Grade, RUBRIC};
use sha2::{Digest, Sha256, digest::common::hazmat::SerializableState};

use crate::{
    context::Context,
    error::{self, ApiError, no_such_audit},
    limits::Rate,
};

/// SHA-256 of a tape so far, which can be stored between requests.
#[derive(Default)]
pub struct RunningHash(Sha256);

impl RunningHash {
    pub fn restore(state: &str) -> Option<Self> {
        let bytes = hex::decode(state).ok()?;
        Sha256::deserialize(bytes.as_slice().try_into().ok()?).ok().map(Self)
    }

    pub fn state_after(mut self, chunk: &str) -> String {
        self.0.update(chunk);
        hex::encode(self.0.serialize())
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

/// Why a report may not be published, if there is a reason.
pub fn check_report(report: &Report, depth: Depth, probe_model: Option<&str>) -> Result<(), String> {
    let Report { summary, measurements, .. } = report;
    if summary.rubric != RUBRIC {
        return Err(format!("the service grades by rubric {RUBRIC}; run the same release as the service"));
    }
    if !report.waived.is_empty() {
        return Err("a public grade takes no waivers".into());
    }
    let grade = Grade::of(measurements).map_err(|error| error.to_string())?;
    if grade != summary.grade || summary.suspect_findings != measurements.suspect_findings {
        return Err(format!("the measurements give {} at {}, which is not what was sent", grade.grade, grade.score));
    }
    let has_hostile_finding = report.findings.iter().any(|finding| finding.level == doorman_api::Level::Hostile);
    if has_hostile_finding && grade.hard_fail.is_none() {
        return Err("a hostile finding must be a hard fail".into());
    }
    // A server that has already hard-failed gets no model probes, even in a full audit.
    let is_modelless = summary.model.is_none() && measurements.probes.is_empty() && measurements.guided_runs.is_empty();
    let model_is_right = match depth {
        Depth::Static => is_modelless,
        Depth::Full if is_modelless => grade.hard_fail.is_some(),
        Depth::Full => probe_model.is_some() && summary.model.as_deref() == probe_model,
    };
    if !model_is_right || summary.basis != Summary::basis_of(summary.model.as_deref()) {
        return Err("a static audit uses no model, and a full one only the operator's PROBE_MODEL".into());
    }
    Ok(())
}

/// Where an audit's chunks are, and the position of the last.
pub async fn tape_of(context: &Context, id: &str) -> error::Result<(Lease, u32)> {
    context.limit(Rate::BulkReads).await?;
    let mut progress = context.store.progress(id).await?.ok_or_else(no_such_audit)?;
    let audit_id = progress.same_as.take().unwrap_or_else(|| id.into());
    if audit_id != id {
        progress = context.store.progress(&audit_id).await?.ok_or_else(no_such_audit)?;
    }
    match (progress.evidence_sha256, progress.lease, progress.last_position) {
        (Some(_), Some(lease), Some(last)) => Ok((Lease { audit_id, lease }, last)),
        _ => Err(ApiError::new(ErrorCode::NoTape, "this audit has not finished, or ended without a tape")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_resumed_after_each_chunk_is_the_hash_of_the_whole() {
        let tape = "é漢 some text\n".repeat(40);
        for cut in (0..tape.len()).filter(|&cut| tape.is_char_boundary(cut)) {
            let first = RunningHash::default().state_after(&tape[..cut]);
            let second = RunningHash::restore(&first).unwrap().state_after(&tape[cut..]);
            assert_eq!(RunningHash::restore(&second).unwrap().finish(), hex::encode(Sha256::digest(&tape)));
        }
    }
}
