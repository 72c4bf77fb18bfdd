//! The OpenAPI documents, generated from the routes.

use utoipa::openapi::{
    Info, License, OpenApi,
    security::{Http, HttpAuthScheme, SecurityScheme},
};

use crate::routes;

/// The routes that anyone may call. This is what `/openapi.json` serves.
pub fn public() -> OpenApi {
    let mut document = routes::public().into_openapi();
    document.info = Info::new("Doorman scorecard", env!("CARGO_PKG_VERSION"));
    document.info.description =
        Some("Grades MCP servers from A to F, and publishes the evidence behind each grade.".into());
    document.info.license = Some(License::new("MIT"));
    document
}

/// The public routes and the runners' control plane.
pub fn full() -> OpenApi {
    let mut document = public().merge_from(routes::control().into_openapi());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("runner_token", bearer);
    document
}

#[cfg(test)]
mod tests {
    use doorman_fixtures::assert_generated;

    use super::*;

    #[test]
    fn the_committed_documents_are_current() {
        assert_generated("openapi/public.json", &(public().to_pretty_json().unwrap() + "\n"));
        assert_generated("openapi/full.json", &(full().to_pretty_json().unwrap() + "\n"));
    }

    #[test]
    fn the_public_document_leaves_out_the_control_plane() {
        let document = public().to_json().unwrap();
        assert!(!document.contains("/api/") && !document.contains("runner_token") && !document.contains("Submission"));
    }

    #[test]
    fn every_reference_resolves() {
        for document in [public(), full()] {
            let (text, schemas) = (document.to_json().unwrap(), document.components.unwrap().schemas);
            for reference in text.split("#/components/schemas/").skip(1) {
                let name = reference.split('"').next().unwrap();
                assert!(schemas.contains_key(name), "{name}");
            }
        }
    }
}
