//! Workloads, such as a CI job or a pod, that prove who they are with an OIDC token instead of a stored secret.

mod claims;
mod jwt;
mod key_set;
mod public_issuers;
pub(crate) mod repositories;
#[cfg(test)]
mod tests;
mod trust;

pub(crate) use claims::{Claims, check_not_from_claims};
pub(crate) use jwt::Jwt;
pub(crate) use key_set::KeySet;
pub(crate) use trust::{Trust, TrustFile, Workload, not_trusted};
