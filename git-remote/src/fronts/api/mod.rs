//! `/api/v1`: a thin front on the operations, for the CLI and scripts. Its OpenAPI follows from these routes.

mod audit;
mod bypasses;
mod exchange;
mod extract;
pub(crate) mod idempotency;
mod insights;
mod lock;
mod missions;
mod pages;
mod people;
mod policies;
mod pushes;
mod receipts;
mod retention;
mod status;
mod templates;
mod waivers;

use std::sync::Arc;

use axum::{
    Router, middleware,
    routing::{any, get},
};
use utoipa::openapi::{
    ContentBuilder, InfoBuilder, OpenApi, Ref, ResponseBuilder,
    security::{Http, HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme},
};
use utoipa_axum::router::OpenApiRouter;

pub(crate) use extract::Problem;

use super::{ForPeople, Use};
use crate::domain::{Kind, Person, Result};

type Routes = OpenApiRouter<ForPeople>;
type Answer<T> = Result<axum::Json<T>>;

pub(crate) fn routes(operations: ForPeople) -> Router {
    let all = Routes::new()
        .merge(missions::routes())
        .merge(templates::routes())
        .merge(exchange::routes())
        .merge(policies::routes())
        .merge(lock::routes())
        .merge(pushes::routes())
        .merge(receipts::routes())
        .merge(insights::routes())
        .merge(waivers::routes())
        .merge(bypasses::routes())
        .merge(people::routes())
        .merge(status::routes())
        .merge(retention::routes())
        .merge(audit::routes());
    let (router, description) = Routes::new().nest("/api/v1", all).split_for_parts();
    let description = Arc::new(describe(description));
    let unknown = async |_: Person| {
        Kind::NotFound.error("There is no such route. /api/v1/openapi.json lists them.")
    };
    router
        .route_layer(middleware::from_fn_with_state(operations.clone(), idempotency::once))
        .route("/api/v1/openapi.json", get(axum::Json(description)))
        .route("/api/{*rest}", any(unknown))
        .with_state(operations)
}

/// Adds what every route has in common: the Bearer token, and the form of an error.
fn describe(mut api: OpenApi) -> OpenApi {
    let about = "Manage missions, keys and people, and decide pushes. Takes a person's API token, never an agent's key, unless a route says otherwise.";
    api.info = InfoBuilder::new()
        .title("vaubaan")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(about))
        .build();
    api.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    let components = api.components.get_or_insert_default();
    components
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let jwt = HttpBuilder::new().scheme(HttpAuthScheme::Bearer).bearer_format("JWT").build();
    components.add_security_scheme("oidc", SecurityScheme::Http(jwt));
    components.schemas.insert("Problem".to_owned(), <Problem as utoipa::PartialSchema>::schema());
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem = ResponseBuilder::new()
        .description("Why it was not done")
        .content("application/json", problem)
        .build();
    for item in api.paths.paths.values_mut() {
        if let Some(post) = &mut item.post {
            post.parameters.get_or_insert_default().push(idempotency::parameter().into());
        }
        for operation in
            [&mut item.get, &mut item.post, &mut item.put, &mut item.patch, &mut item.delete]
                .into_iter()
                .flatten()
        {
            operation.responses.responses.insert("default".to_owned(), problem.clone().into());
        }
    }
    api
}
