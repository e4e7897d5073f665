//! The lines in which a push differs from an earlier one.

use super::{Diffs, MAX_FILES, Selection};
use crate::{
    domain::{
        Kind, PushId, Result,
        diff::{File, Patches, Since},
        push::{Caller, history::is_comparable},
    },
    store,
};

impl Diffs {
    /// The diffs between the push `earlier` and the push `id`, for `batch` to read.
    pub async fn files_since(
        &self,
        by: Caller<'_>,
        id: &PushId,
        earlier: &PushId,
    ) -> Result<Vec<File>> {
        let push = self.push(by, id).await?;
        let earlier = store::pushes::get_for(&mut self.store.read().await?, by, earlier).await?;
        let advice = format!("`vaubaan push show {id}` lists the pushes that it follows.");
        if earlier.repository != push.repository {
            return Err(Kind::Invalid
                .error(format!("Push {} is for another repository. {advice}", earlier.id)));
        }
        if earlier.pruned.is_some() {
            return Err(Kind::NotFound.error(format!(
                "The details of push {} were pruned, so there is nothing to compare with. \
                 `vaubaan push diff {id}` shows all that this push does.",
                earlier.id
            )));
        }
        let (its_report, report) = (self.report(&earlier.id).await?, self.report(id).await?);
        if !is_comparable(&earlier, &its_report) || !is_comparable(&push, &report) {
            return Err(Kind::Invalid
                .error(format!("Not all files of the two pushes were recorded. {advice}")));
        }
        Ok(Since::diffs(&its_report, &report))
    }

    /// One page of those diffs, as text.
    pub async fn patches_since(
        &self,
        by: Caller<'_>,
        id: &PushId,
        earlier: &PushId,
        wanted: Selection,
    ) -> Result<Patches> {
        if wanted.name.is_some() || wanted.bases != Default::default() {
            return Err(Kind::Invalid
                .error("`since` compares whole pushes. Leave out `ref` and `from_old_tip`."));
        }
        let files = self.files_since(by, id, earlier).await?;
        let total = files.len();
        let page = files.into_iter().skip(wanted.offset).take(wanted.limit.min(MAX_FILES));
        let batch = self.batch(by, id, page.collect()).await?;
        Ok(Patches { total, patches: batch.files.iter().map(|it| it.patch(&[])).collect() })
    }
}
