//! Which part of the stand-in a path belongs to.

use crate::Kind;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(prefix = "git-", serialize_all = "kebab-case")]
pub(crate) enum Service {
    UploadPack,
    ReceivePack,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Route {
    Advertisement(Service),
    Rpc(Service),
    Rest(Kind),
    Lfs,
    LfsTransfer,
    JobLog,
    SignIn,
    AppPage,
    Unknown,
}

impl Route {
    /// The route, and the repository that the path names.
    pub fn of(method: &str, path: &[&str], service: Option<&str>) -> (Self, Option<String>) {
        match path {
            ["api", "v3", "repos", owner, name, "compare", ..] => {
                (Self::Rest(Kind::Compare), Some(format!("{owner}/{name}")))
            }
            ["api", "v3", "repos", owner, name, ..] => {
                (Self::Rest(Kind::Api), Some(format!("{owner}/{name}")))
            }
            ["api", "v3", "repositories", _, "compare", ..] => (Self::Rest(Kind::Compare), None),
            ["api", "v3", "app", "installations", _, "access_tokens"] => {
                (Self::Rest(Kind::AccessToken), None)
            }
            ["api", "v3", ..] => (Self::Rest(Kind::Api), None),
            ["login", "oauth", _] => (Self::SignIn, None),
            ["settings", "apps", "new"]
            | ["organizations", _, "settings", "apps", "new"]
            | ["github-apps", _, "installations", "new"] => (Self::AppPage, None),
            ["_lfs", ..] => (Self::LfsTransfer, None),
            ["_logs", ..] => (Self::JobLog, None),
            [owner, name, rest @ ..] => {
                let route = match (method, rest, service) {
                    ("GET", ["info", "refs"], Some("git-upload-pack")) => {
                        Self::Advertisement(Service::UploadPack)
                    }
                    ("GET", ["info", "refs"], Some("git-receive-pack")) => {
                        Self::Advertisement(Service::ReceivePack)
                    }
                    ("POST", ["git-upload-pack"], _) => Self::Rpc(Service::UploadPack),
                    ("POST", ["git-receive-pack"], _) => Self::Rpc(Service::ReceivePack),
                    (_, ["info", "lfs", ..], _) => Self::Lfs,
                    _ => return (Self::Unknown, None),
                };
                (route, Some(format!("{owner}/{}", name.strip_suffix(".git").unwrap_or(name))))
            }
            _ => (Self::Unknown, None),
        }
    }

    /// The kind of request, as far as its path tells.
    pub fn kind(self) -> Kind {
        match self {
            Self::Advertisement(Service::UploadPack) => Kind::FetchAdvertisement,
            Self::Advertisement(Service::ReceivePack) => Kind::PushAdvertisement,
            Self::Rpc(Service::UploadPack) => Kind::Fetch,
            Self::Rpc(Service::ReceivePack) => Kind::PushProbe,
            Self::Rest(kind) => kind,
            Self::Lfs => Kind::Lfs,
            Self::LfsTransfer => Kind::LfsTransfer,
            Self::JobLog => Kind::JobLog,
            Self::SignIn => Kind::SignIn,
            Self::AppPage => Kind::AppPage,
            Self::Unknown => Kind::Unknown,
        }
    }
}
