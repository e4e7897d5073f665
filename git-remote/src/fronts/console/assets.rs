//! The style sheet, the scripts and the icon, all inside the binary.

use std::sync::LazyLock;

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_TYPE},
    routing::get,
};

use super::Routes;
use crate::domain::token;

pub(crate) const STYLE: &str = concat!(
    include_str!("../../../assets/base.css"),
    include_str!("../../../assets/parts.css"),
    include_str!("../../../assets/push.css"),
    include_str!("../../../assets/overview.css"),
);

const SCRIPT: &str = "text/javascript; charset=utf-8";

const ASSETS: [(&str, &str, &str); 9] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    ("console.js", SCRIPT, include_str!("../../../assets/console.js")),
    ("drafts.js", SCRIPT, include_str!("../../../assets/drafts.js")),
    ("input.js", SCRIPT, include_str!("../../../assets/input.js")),
    ("page.js", SCRIPT, include_str!("../../../assets/page.js")),
    ("poll.js", SCRIPT, include_str!("../../../assets/poll.js")),
    ("popovers.js", SCRIPT, include_str!("../../../assets/popovers.js")),
    ("regions.js", SCRIPT, include_str!("../../../assets/regions.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../../assets/icon.svg")),
];

/// Goes in each asset's address, so that an upgrade is seen at once.
pub(super) fn version() -> &'static str {
    static DIGEST: LazyLock<String> =
        LazyLock::new(|| token::digest(ASSETS.map(|(_, _, text)| text).concat()));
    &DIGEST[..12]
}

pub(super) fn routes() -> Routes {
    ASSETS.into_iter().fold(Router::new(), |routes, (name, kind, text)| {
        let asset = get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=3600")], text));
        // The version is a folder, so that the modules which a script imports are of its version.
        let routes = routes.route(&format!("/assets/{{version}}/{name}"), asset.clone());
        routes.route(&format!("/assets/{name}"), asset)
    })
}
