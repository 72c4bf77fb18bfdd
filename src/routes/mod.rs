//! One file for each resource. Registering a handler adds both its route and its OpenAPI entry.

mod allowlist;
mod audits;
mod backup;
mod badge;
mod claims;
mod control;
mod feed;
mod history;
mod queue;
mod transcripts;
mod withdrawals;

use utoipa_axum::{router::OpenApiRouter, routes};

pub use self::badge::get_badge_file;

pub fn public() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(queue::request_audit, audits::get_grade))
        .routes(routes!(audits::get_audit))
        .routes(routes!(transcripts::get_transcripts))
        .routes(routes!(history::get_history))
        .routes(routes!(feed::get_feed))
        .routes(routes!(queue::get_price))
        .routes(routes!(badge::get_badge))
        .routes(routes!(allowlist::get_allowlist))
}

pub fn control() -> OpenApiRouter {
    OpenApiRouter::new()
        .routes(routes!(claims::claim_audits))
        .routes(routes!(claims::await_audits))
        .routes(routes!(control::pause_host))
        .routes(routes!(control::renew_lease))
        .routes(routes!(control::release_lease))
        .routes(routes!(control::upload_chunk))
        .routes(routes!(control::post_result))
        .routes(routes!(withdrawals::withdraw_grade, withdrawals::reinstate_grade))
        .routes(routes!(backup::read_rows, backup::restore_rows))
}
