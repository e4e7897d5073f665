//! The style sheet, the script and the icon, all inside the binary.

use std::sync::LazyLock;

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    routing::get,
};

use super::Routes;
use crate::domain::token;

const STYLE: &str = concat!(
    include_str!("../../../assets/base.css"),
    include_str!("../../../assets/parts.css"),
    include_str!("../../../assets/push.css"),
);

const ASSETS: [(&str, &str, &str); 3] = [
    ("/assets/console.css", "text/css; charset=utf-8", STYLE),
    (
        "/assets/console.js",
        "text/javascript; charset=utf-8",
        include_str!("../../../assets/console.js"),
    ),
    ("/assets/icon.svg", "image/svg+xml", include_str!("../../../assets/icon.svg")),
];

/// Goes in each asset's address, so that an upgrade is seen at once.
pub(super) fn version() -> &'static str {
    static DIGEST: LazyLock<String> =
        LazyLock::new(|| token::digest(ASSETS.map(|(_, _, text)| text).concat()));
    &DIGEST[..12]
}

pub(super) fn routes() -> Routes {
    ASSETS.into_iter().fold(Router::new(), |routes, (path, kind, text)| {
        routes.route(path, get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=3600")], text)))
    })
}
