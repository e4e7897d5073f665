//! People and their tokens.

use super::Routes;

pub(super) fn routes() -> Routes {
    Routes::new()
}
