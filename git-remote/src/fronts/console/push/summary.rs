//! A push in a few words: what it does.

use pack_review::Action;

use crate::domain::{
    push::PushView,
    refs::{NOTES, TAGS, short_name},
    text,
};

/// Such as "Create branch" and "fix-ci".
pub(in crate::fronts::console) struct Headline {
    pub verb: String,
    pub name: Option<String>,
}

impl Headline {
    pub fn of(push: &PushView) -> Self {
        let undo = if push.undo_by.is_some() { "Undo: " } else { "" };
        let (verb, name) = match push.updates.as_slice() {
            [] => ("Push".to_owned(), None),
            [only] => {
                let kind = match &only.name {
                    name if name.starts_with(TAGS) => "tag",
                    name if name.starts_with(NOTES) => "notes",
                    _ => "branch",
                };
                (format!("{} {kind}", verb(only.action)), Some(short_name(&only.name).to_owned()))
            }
            _ => (format!("Push {}", text::count(push.update_count, "ref")), None),
        };
        Self { verb: format!("{undo}{verb}"), name }
    }

    pub fn title(&self, push: &PushView) -> String {
        let name = self.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        format!("{}{name} in {}", self.verb, push.repository)
    }
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Create => "Create",
        Action::Update => "Update",
        Action::Force => "Force-push",
        Action::Delete => "Delete",
    }
}
