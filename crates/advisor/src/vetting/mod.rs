//! The steps of `doorman vet`, and the record of them.

pub mod candidate;
pub mod fit;
pub mod note;
mod purchase;
pub mod steps;
mod wallet;

use doorman_api::lenient::Row;
use doorman_process::Exit;
use serde::Serialize;

#[derive(Default, Serialize)]
pub struct Review {
    pub candidate: String,
    #[serde(rename = "type")]
    pub kind: candidate::Kind,
    /// `dry-run`, `fit`, `scan`, `cached`, `price-unknown`, `budget`, `payment`, `queued` or `graded`.
    pub stopped_at: &'static str,
    pub reason: String,
    /// Null where it was not measured.
    pub fit: Option<fit::Fit>,
    pub grade: Option<Row>,
    /// The grade follows from its tape.
    pub verified: bool,
    pub price_usdc: Option<f64>,
    pub cost_usdc: f64,
    pub allow_command: Option<String>,
    pub note: Option<std::path::PathBuf>,
    #[serde(skip)]
    pub recipe: String,
    /// How it ended, in words that lead up to the reason.
    #[serde(skip)]
    pub verdict: &'static str,
}

impl Review {
    pub fn of(candidate: String, kind: candidate::Kind) -> Self {
        Self { candidate, kind, ..Self::default() }
    }
}

/// Why the run goes no further.
pub struct Stop {
    pub at: &'static str,
    pub exit: Exit,
    pub reason: String,
    /// It is no F, and yet has findings that a person should read.
    is_in_doubt: bool,
}

impl Stop {
    pub fn new(at: &'static str, exit: Exit, reason: impl ToString) -> Self {
        Self { at, exit, reason: reason.to_string(), is_in_doubt: false }
    }

    fn passed(at: &'static str, is_sound: bool, reason: String) -> Self {
        let caveat = if is_sound { "" } else { "; read its findings before you let it in" };
        Self { at, exit: Exit::Fine, reason: reason + caveat, is_in_doubt: !is_sound }
    }

    fn verdict(&self) -> &'static str {
        match (self.exit, self.at) {
            (Exit::Fine, "dry-run") => "Dry run",
            (Exit::Fine, _) if self.is_in_doubt => "In doubt",
            (Exit::Fine, _) => "Passed",
            (Exit::No, "fit") => "Not a fit",
            (Exit::No, _) => "Refused",
            _ => "No verdict",
        }
    }

    pub fn unmeasured<E: ToString>(at: &'static str) -> impl Fn(E) -> Self {
        move |reason| Self::new(at, Exit::NotMeasured, reason)
    }
}
