//! The editor of a shared policy, and of a mission's own. It saves only what it has shown the difference of.

use askama::Template;
use axum::{
    Form, Router,
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use serde::Deserialize;
use serde_json::json;

use super::line_class;
use crate::{
    domain::{
        Kind, MissionName, PolicyName, Result,
        mission::PolicyVersion,
        policy_warnings::Warning,
        shared_policy::{Difference, check_base_version},
        token,
    },
    fronts::{
        ForPeople,
        console::{
            Routes, Use, filters,
            frame::{Answer, Page, Viewer},
        },
    },
    operations::{
        missions::{MissionChange, Missions, PolicyCheck},
        shared_policies::{Followers, NewVersion, SharedPolicies},
    },
};

const FIRST_TEXT: &str = "extends = \"guarded\"\n";

pub(super) fn routes() -> Routes {
    Router::new()
        // No policy's name starts with `_`.
        .route("/policies/_new", get(open_new).post(submit_new))
        .route("/policies/{name}/edit", get(open_shared).post(submit_shared))
        .route("/missions/{name}/policy", get(open_own).post(submit_own))
}

enum Subject {
    New,
    Shared(PolicyName),
    Own(MissionName),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    name: String,
    text: String,
    base_version: i64,
    /// `Preview::digest` of the preview under which Save was pressed. Empty for Check.
    seen: String,
}

/// What saving would do.
struct Preview {
    difference: Difference,
    warnings: Vec<Warning>,
    /// Of a shared policy: what it reaches, and how many held pushes would be judged again.
    reach: Option<(Followers, usize)>,
    digest: String,
}

#[derive(Template)]
#[template(path = "policies/editor.html")]
struct Editor<'a> {
    viewer: &'a Viewer,
    subject: Subject,
    fields: Fields,
    preview: Option<Preview>,
    /// The last request was refused because of what is stored now.
    has_conflict: bool,
}

impl<'a> Editor<'a> {
    fn new(viewer: &'a Viewer, subject: Subject, mut fields: Fields) -> Result<Self> {
        viewer.person.require_admin()?;
        // A browser sends each line break as two characters, whatever the text had.
        fields.text = fields.text.replace("\r\n", "\n");
        Ok(Self { viewer, subject, fields, preview: None, has_conflict: false })
    }

    fn title(&self) -> String {
        match &self.subject {
            Subject::New => "New shared policy".to_owned(),
            Subject::Shared(name) => format!("Edit @{name}"),
            Subject::Own(mission) => format!("Edit the policy of {mission}"),
        }
    }

    /// The editor's own address, and the address and name of the page that leads to it.
    fn places(&self) -> (String, String, String) {
        match &self.subject {
            Subject::New => ("/policies/_new".into(), "/policies".into(), "Policies".into()),
            Subject::Shared(name) => {
                (format!("/policies/{name}/edit"), format!("/policies/{name}"), format!("@{name}"))
            }
            Subject::Own(name) => {
                (format!("/missions/{name}/policy"), format!("/missions/{name}"), name.to_string())
            }
        }
    }

    fn page(&self) -> Result<Page> {
        Page::new(self.title(), self)
    }

    /// Keeps the preview for the page. Returns whether it is the one under which Save was pressed.
    fn is_confirmed(
        &mut self,
        difference: Difference,
        warnings: Vec<Warning>,
        reach: Option<(Followers, usize)>,
    ) -> bool {
        let Fields { name, text, seen, .. } = &self.fields;
        let digest = token::digest(json!([name, text, difference, warnings]).to_string());
        let is_confirmed = *seen == digest;
        self.preview = Some(Preview { difference, warnings, reach, digest });
        is_confirmed
    }

    /// The page to go to once the policy is saved. `None` if it was only checked.
    async fn save_shared(
        &mut self,
        policies: &SharedPolicies,
        name: PolicyName,
    ) -> Result<Option<String>> {
        let (by, text, base_version) =
            (&self.viewer.person, self.fields.text.clone(), Some(self.fields.base_version));
        let new = |dry_run| NewVersion { text: text.clone(), base_version, dry_run };
        let tried = policies.put(by, &name, new(true)).await?;
        if !self.is_confirmed(
            tried.difference,
            tried.warnings,
            Some((tried.followers, tried.hold_count)),
        ) {
            return Ok(None);
        }
        policies.put(by, &name, new(false)).await.map(|_| Some(format!("/policies/{name}")))
    }

    async fn save_own(&mut self, missions: &Missions, name: MissionName) -> Result<Option<String>> {
        let (by, text, base_version) =
            (&self.viewer.person, self.fields.text.clone(), Some(self.fields.base_version));
        let version = missions.show(by, &name).await?.mission.policy_version;
        check_base_version(base_version, version, &format!("The policy of mission {name}"))?;
        let (mission, policy_text) = (Some(name.clone()), Some(text));
        let check = PolicyCheck {
            mission,
            repositories: None,
            policy: None,
            policy_text: policy_text.clone(),
        };
        let checked = missions.check_policy(by, check).await?;
        if !self.is_confirmed(checked.difference.unwrap_or_default(), checked.warnings, None) {
            return Ok(None);
        }
        let change = MissionChange { policy_text, base_version, ..MissionChange::default() };
        missions.update(by, &name, change).await.map(|_| Some(format!("/missions/{name}")))
    }
}

async fn submit(
    operations: ForPeople,
    viewer: Viewer,
    subject: Subject,
    fields: Fields,
) -> Answer<Response> {
    let mut editor = Editor::new(&viewer, subject, fields)?;
    let saved = match &editor.subject {
        Subject::New => match PolicyName::read(&editor.fields.name) {
            Ok(name) => editor.save_shared(&operations.policies, name).await,
            Err(error) => Err(error),
        },
        Subject::Shared(name) => editor.save_shared(&operations.policies, name.clone()).await,
        Subject::Own(name) => editor.save_own(&operations.missions, name.clone()).await,
    };
    Ok(match saved {
        Ok(Some(next)) => Redirect::to(&next).into_response(),
        Ok(None) if editor.fields.seen.is_empty() => editor.page()?.into_response(),
        Ok(None) => {
            let why = "Nothing was saved yet. The text, or what it comes to, has changed since you checked it. \
                Read the difference, and save again.";
            editor.page()?.with_error(Kind::Conflict.error(why)).into_response()
        }
        Err(error) => {
            (editor.preview, editor.has_conflict) = (None, error.kind == Kind::Conflict);
            editor.page()?.with_error(error).into_response()
        }
    })
}

fn open(viewer: &Viewer, subject: Subject, text: String, base_version: i64) -> Answer {
    let fields = Fields { text, base_version, ..Fields::default() };
    Ok(Editor::new(viewer, subject, fields)?.page()?)
}

async fn open_new(viewer: Viewer) -> Answer {
    open(&viewer, Subject::New, FIRST_TEXT.to_owned(), 0)
}

async fn open_shared(
    State(policies): Use<SharedPolicies>,
    viewer: Viewer,
    Path(name): Path<PolicyName>,
) -> Answer {
    let current = policies.show(&viewer.person, &name, None).await?.written;
    open(&viewer, Subject::Shared(name), current.text, current.about.version)
}

async fn open_own(
    State(missions): Use<Missions>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
) -> Answer {
    let about = missions.show(&viewer.person, &name).await?;
    let text = about.policies.first().map(PolicyVersion::editable).unwrap_or_default();
    open(&viewer, Subject::Own(about.mission.name), text, about.mission.policy_version)
}

async fn submit_new(
    State(operations): State<ForPeople>,
    viewer: Viewer,
    Form(fields): Form<Fields>,
) -> Answer<Response> {
    submit(operations, viewer, Subject::New, Fields { base_version: 0, ..fields }).await
}

async fn submit_shared(
    State(operations): State<ForPeople>,
    viewer: Viewer,
    Path(name): Path<PolicyName>,
    Form(fields): Form<Fields>,
) -> Answer<Response> {
    submit(operations, viewer, Subject::Shared(name), fields).await
}

async fn submit_own(
    State(operations): State<ForPeople>,
    viewer: Viewer,
    Path(name): Path<MissionName>,
    Form(fields): Form<Fields>,
) -> Answer<Response> {
    submit(operations, viewer, Subject::Own(name), fields).await
}
