//! A push, with all that its page and the parts of that page read.

use std::{sync::Arc, time::Duration};

use pack_review::{Oid, Report};
use tokio::{
    sync::OnceCell,
    time::{Instant, timeout_at},
};

use super::{Headline, Reader};
use crate::{
    domain::{
        Kind, PushId, RepoPages, Result,
        diff::{File, Outline, Role},
        push::{PushView, view::Update},
        refs::short_name,
        text,
    },
    operations::push::diff::Scope,
};

const REFS_PER_FILE: usize = 5;

pub(super) struct ShownPush<'a> {
    pub reader: &'a Reader,
    pub push: PushView,
    pub report: Report,
    pub pages: RepoPages,
    /// When the page stops waiting for GitHub.
    deadline: Instant,
    files: OnceCell<Files>,
}

#[derive(Clone)]
pub(super) struct Files {
    pub outline: Arc<Outline>,
    /// Why `outline` has only the paths in the report, although the push's objects were kept.
    pub problem: Option<String>,
}

impl<'a> ShownPush<'a> {
    pub async fn load(reader: &'a Reader, id: &PushId, patience: Duration) -> Result<Self> {
        let (push, report) = reader.pushes.with_report(reader.viewer.caller(), id).await?;
        let repository = push.repository.parse().map_err(|why: String| Kind::Invalid.error(why))?;
        let (pages, deadline) = (reader.diffs.pages(&repository), Instant::now() + patience);
        Ok(Self { reader, push, report, pages, deadline, files: OnceCell::new() })
    }

    /// What GitHub gives in time, or else the reason why it did not.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T, String> {
        let late = |_| Err(Kind::Unavailable.error("The files have not arrived in time."));
        timeout_at(self.deadline, work).await.unwrap_or_else(late).map_err(|error| error.message)
    }

    pub async fn outline(&self, scope: Scope) -> Result<Arc<Outline>, String> {
        let Reader { diffs, viewer, .. } = self.reader;
        self.in_time(diffs.outline(viewer.caller(), &self.push.id, scope)).await
    }

    pub async fn files(&self) -> &Files {
        let load = async || {
            let problem = match self.push.has_diff {
                true => match self.outline(Scope::Push).await {
                    Ok(outline) => return Files { outline, problem: None },
                    Err(why) => Some(why),
                },
                false => None,
            };
            Files { outline: Arc::new(Outline::recorded(&self.report)), problem }
        };
        self.files.get_or_init(load).await
    }

    /// The diffs between an earlier push and this one. Without an id, the push is the newest that this one follows.
    pub async fn since(&self, earlier: Option<&PushId>) -> Result<Vec<File>> {
        let Reader { diffs, viewer, .. } = self.reader;
        let earlier = earlier.or(self.push.earlier.first().map(|it| &it.id)).ok_or_else(|| {
            Kind::NotFound.error("This push follows no rejected or superseded one.")
        })?;
        diffs.files_since(viewer.caller(), &self.push.id, earlier).await
    }

    pub fn title(&self) -> String {
        Headline::of(&self.push).title(&self.push)
    }

    /// Which refs a file's change lands on, if the push has several.
    pub fn refs_of(&self, file: &File) -> Option<String> {
        let refs = match (&file.role, self.push.updates.len()) {
            (Role::Lands(refs), 2..) => refs,
            (Role::Reworked(index), 2..) => std::slice::from_ref(index),
            _ => return None,
        };
        let names =
            refs.iter().take(REFS_PER_FILE).map(|&at| short_name(&self.push.updates[at].name));
        let names = Vec::from_iter(names).join(", ");
        Some(match refs.len().saturating_sub(REFS_PER_FILE) {
            0 => names,
            more => format!("{names} and {}", text::count(more, "more ref")),
        })
    }

    /// A commit's page at the forge, if it has one.
    pub fn commit_link(&self, id: Oid, is_new: bool) -> Option<String> {
        self.pages.commit(id).filter(|_| self.push.at_github || !is_new)
    }

    pub fn update_link(&self, update: &Update) -> Option<String> {
        self.pages
            .of_move(update.old, update.new)
            .filter(|_| self.push.at_github || update.new.is_none())
    }
}
