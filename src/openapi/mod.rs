//! The OpenAPI documents, generated from the routes.

mod older;

use axum::{Json, http::header, response::IntoResponse};
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

use crate::{context::Context, routes};

pub async fn serve_3_1(context: Context) -> impl IntoResponse {
    served(public(), &context)
}

pub async fn serve_3_0(context: Context) -> impl IntoResponse {
    served(older::to_3_0(public()), &context)
}

/// A gateway learns the service's address from the document.
fn served(mut document: Value, context: &Context) -> impl IntoResponse + use<> {
    document["servers"] = json!([{"url": context.origin}]);
    ([(header::CACHE_CONTROL, "public, max-age=300")], Json(document))
}

/// The routes that anyone may call.
pub fn public() -> Value {
    complete(routes::public().into_openapi())
}

/// The public routes, and those of the runners and the operator.
pub fn full() -> Value {
    let mut document = complete(routes::public().merge(routes::control()).into_openapi());
    for name in ["runner_token", "operator_token"] {
        document["components"]["securitySchemes"][name] = json!({"type": "http", "scheme": "bearer"});
    }
    document
}

fn complete(routes: OpenApi) -> Value {
    let mut document = json!(routes);
    document["info"] = json!({
        "title": "Doorman scorecard",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Grades MCP servers from A to F, and publishes the evidence behind each grade. Start with \
            `get_grade`. If the server has none, `request_audit` queues an audit and `get_audit` follows it.",
        "license": {"name": "MIT"},
    });
    let about = "Optional. A gateway's `GRADE_TOKEN`, which buys one full audit a request without x402.";
    document["components"]["securitySchemes"] = json!({
        "gateway_key": {"type": "apiKey", "in": "header", "name": "X-API-Key", "description": about},
        "gateway_token": {"type": "http", "scheme": "bearer", "description": about},
    });
    document["components"]["schemas"]["Audit"] = as_one_object(&document["components"]["schemas"]);
    document
}

/// utoipa describes the flattened, optional result as "null or a result", which no ungraded audit would match.
fn as_one_object(schemas: &Value) -> Value {
    fn collect(schema: &Value, schemas: &Value, is_optional: bool, into: &mut Value) {
        if let Some(name) = schema["$ref"].as_str().and_then(|reference| reference.rsplit('/').next()) {
            collect(&schemas[name], schemas, is_optional, into);
        }
        for (key, is_optional) in [("allOf", is_optional), ("oneOf", true)] {
            schema[key].as_array().into_iter().flatten().for_each(|part| collect(part, schemas, is_optional, into));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            into["properties"][name] = property.clone();
        }
        if let (Some(all), Some(these), false) =
            (into["required"].as_array_mut(), schema["required"].as_array(), is_optional)
        {
            all.extend_from_slice(these);
        }
    }
    let mut audit = json!({"type": "object", "description": schemas["Audit"]["description"], "required": []});
    collect(&schemas["Audit"], schemas, false, &mut audit);
    audit
}

#[cfg(test)]
mod tests {
    use doorman_fixtures::assert_generated;

    use super::*;

    #[test]
    fn the_committed_documents_are_current() {
        for (name, document) in [("public", public()), ("public-3.0", older::to_3_0(public())), ("full", full())] {
            assert_generated(&format!("openapi/{name}.json"), &format!("{document:#}\n"));
        }
    }

    #[test]
    fn the_public_document_leaves_out_the_control_plane() {
        let document = public().to_string();
        for private in ["/api/", "runner_token", "\"runner\"", "operator_token", "Submission"] {
            assert!(!document.contains(private), "{private}");
            assert!(full().to_string().contains(private), "{private}");
        }
    }

    #[test]
    fn every_reference_resolves() {
        for document in [public(), full()] {
            for reference in document.to_string().split("#/components/schemas/").skip(1) {
                let name = reference.split('"').next().unwrap();
                assert!(document["components"]["schemas"][name].is_object(), "{name}");
            }
        }
    }

    #[test]
    fn the_gateways_recipe_is_within_its_limits() {
        let text =
            std::fs::read_to_string(doorman_fixtures::project_root().join("openapi/bazantic-recipe.json")).unwrap();
        let recipe: Value = serde_json::from_str(&text).unwrap();
        let keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
        assert_eq!(
            keys(&recipe),
            "name description input_schema input_example output_example prompt_template model tool_bindings"
        );
        assert!(recipe.to_string().len() <= 24 * 1024);
        assert!(!recipe["input_schema"].to_string().contains("$ref"));
        let prompt = recipe["prompt_template"].as_str().unwrap();
        assert!(prompt.chars().count() <= 4000);
        assert!(prompt.matches("{{").count() == 1);
        assert!(prompt.contains("{{inputs}}"));
        let bindings = recipe["tool_bindings"].as_array().unwrap();
        assert!((1..=64).contains(&bindings.len()));
        for binding in bindings {
            let tool = binding["tool_name"].as_str().unwrap();
            assert_eq!(keys(binding), "gateway_slug tool_name");
            assert!(public().to_string().contains(&format!(r#""operationId":"{tool}""#)), "{tool}");
            assert!(prompt.contains(tool), "{tool}");
        }
        let schema = &recipe["input_schema"];
        assert!(recipe["input_example"].as_object().unwrap().keys().all(|key| schema["properties"][key].is_object()));
        assert!(
            schema["required"]
                .as_array()
                .unwrap()
                .iter()
                .all(|key| recipe["input_example"][key.as_str().unwrap()].is_string())
        );
    }
}
