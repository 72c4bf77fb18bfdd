//! Decides what a request for one server gets, and whether it costs anything.

use doorman_api::Depth;
use doorman_grade::RUBRIC;

use crate::store::{Entry, Micros, NewAudit, Requester, Survey};

const KEPT: &str = "A full grade is not run again until it is 30 days old, or the catalog, rubric or model changes. \
    A free static check is queued; if it finds a change, ask again.";
const NOT_WORTH_BUYING: &str = "A full audit would add nothing to a hard fail or a withdrawn grade, so a free static audit \
    is queued. If that clears it, ask again.";
pub const AWAITS_PAYMENT: &str = "This audit waits on a payment that is not settled yet, which may be someone else's. \
    It starts once that is, and fails within about an hour if that is not; then ask again.";

/// Who would bear the cost of a full audit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sponsor {
    Nobody,
    Operator,
    Gateway,
    Payer,
}

pub struct Situation<'a> {
    pub url: &'a str,
    pub survey: Survey,
    pub sponsor: Sponsor,
    pub model: Option<&'a str>,
    pub now: Micros,
}

/// `id` is for the audit, if one is queued. The note says why that is not the full audit that was asked for.
pub fn plan(situation: Situation<'_>, id: String) -> (Entry<'_>, Option<&'static str>) {
    let Situation { url, survey, sponsor, model, now } = situation;
    let audit = |depth, requester, is_charged| {
        let open = if depth == Depth::Full { &survey.open_full } else { &survey.open_static };
        Some(NewAudit { id, depth, requester, is_new: open.is_none(), is_charged })
    };
    let is_current = survey.withdrawn.is_none()
        && survey.rubric.as_deref() == Some(RUBRIC)
        && survey.fresh_at.is_some_and(|at| !at.is_stale(now));
    let (answer, audit, note) = match sponsor {
        Sponsor::Nobody => (None, audit(Depth::Static, Requester::Anonymous, false), None),
        Sponsor::Gateway if survey.open_full.is_some() => (None, audit(Depth::Full, Requester::Gateway, false), None),
        Sponsor::Operator if survey.open_full.is_some() && survey.unsettled_full.is_none() => {
            (survey.open_full.clone(), audit(Depth::Full, Requester::Anonymous, false), None)
        }
        _ if survey.open_full.is_some() => {
            (survey.open_full.clone(), None, survey.unsettled_full.as_ref().map(|_| AWAITS_PAYMENT))
        }
        _ if is_current && survey.model.is_some() && survey.model.as_deref() == model => {
            (survey.audit_id.clone(), audit(Depth::Static, Requester::Anonymous, false), Some(KEPT))
        }
        Sponsor::Payer if survey.hard_fail.is_some() || survey.withdrawn.is_some() => {
            (None, audit(Depth::Static, Requester::Anonymous, false), Some(NOT_WORTH_BUYING))
        }
        _ if survey.owed.is_some() => (None, audit(Depth::Full, Requester::Payer, false), None),
        Sponsor::Payer => (None, audit(Depth::Full, Requester::Payer, true), None),
        Sponsor::Gateway => (None, audit(Depth::Full, Requester::Gateway, true), None),
        Sponsor::Operator => (None, audit(Depth::Full, Requester::Anonymous, false), None),
    };
    (Entry { url, answer, audit }, note)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Micros = Micros(1_800_000_000_000_000);

    fn full_grade() -> Survey {
        let text = |text: &str| Some(text.to_owned());
        Survey {
            audit_id: text("old"),
            fresh_at: Some(NOW),
            model: text("m"),
            rubric: text(RUBRIC),
            ..Survey::default()
        }
    }

    fn is_charged(survey: Survey) -> bool {
        let situation = Situation { url: "u", survey, sponsor: Sponsor::Payer, model: Some("m"), now: NOW };
        plan(situation, "new".into()).0.audit.is_some_and(|audit| audit.is_charged)
    }

    #[test]
    fn only_a_full_audit_that_will_run_is_charged() {
        let other = || Some("other".to_owned());
        let day_31 = Some(NOW.plus_seconds(-31 * 24 * 3600));
        for survey in [
            Survey::default(),
            Survey { open_static: other(), ..Survey::default() },
            Survey { model: None, ..full_grade() },
            Survey { model: other(), ..full_grade() },
            Survey { rubric: other(), ..full_grade() },
            Survey { fresh_at: day_31, ..full_grade() },
        ] {
            assert!(is_charged(survey.clone()), "{survey:?}");
        }
        for survey in [
            full_grade(),
            Survey { fresh_at: Some(NOW.plus_seconds(-29 * 24 * 3600)), ..full_grade() },
            Survey { open_full: other(), ..Survey::default() },
            Survey { withdrawn: other(), ..full_grade() },
            Survey { owed: other(), ..Survey::default() },
            Survey { model: None, hard_fail: other(), ..full_grade() },
        ] {
            assert!(!is_charged(survey.clone()), "{survey:?}");
        }
    }
}
