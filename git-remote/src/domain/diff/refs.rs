//! What a push does to each of its refs.

use pack_review::{Base, BaseKind, ListedCommit, Oid, Place, RefHistory};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::domain::{
    ForgeKind,
    push::{
        deletes_nothing,
        view::{Commit, Update},
    },
    refs::{Refs, short_name},
    text::count,
};

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct RefChanges {
    /// How many there are in all.
    pub total: usize,
    pub refs: Vec<RefChange>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct RefChange {
    #[serde(flatten)]
    pub update: Update,
    /// The push is held, and the ref is no longer at `old`, so an approval cannot land the push.
    pub has_moved: bool,
    /// The push is held, and the ref gains this many commits that the default branch has lost since the
    /// review. No rule has judged them, and the patches may not have their changes.
    pub revived_count: usize,
    /// The default branch's full name.
    pub default_branch: Option<String>,
    /// The commit that the ref's patches turn into its new tip. Null is an empty tree, or a deleted ref.
    #[schema(value_type = Option<String>)]
    pub base: Option<Oid>,
    pub base_is: Option<BaseIs>,
    /// How many files differ between `base` and the new tip.
    pub file_count: usize,
    /// For a tag: what it named before, and what it names after.
    pub old_tag: Option<Tagged>,
    pub new_tag: Option<Tagged>,
    /// How many commits the ref gains; for a new ref, those that the default branch lacked.
    pub gained_count: usize,
    /// How many of those are new.
    pub new_count: usize,
    /// The newest 100 of them.
    pub gained: Vec<RefCommit>,
    /// How many commits the ref loses; for a deleted ref, those that the default branch lacks.
    pub lost_count: usize,
    /// How many of those are left on no branch.
    pub dropped_count: usize,
    /// The newest 100 of them.
    pub lost: Vec<RefCommit>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BaseIs {
    OldTip,
    /// The latest commit that the new tip shares with the default branch.
    Fork,
    /// An existing commit that the new commits build on.
    Parent,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct RefCommit {
    #[serde(flatten)]
    pub commit: Commit,
    /// The push brings it.
    pub new: bool,
    /// For a lost or tagged commit: which branch has it once the push has landed.
    pub on: Option<On>,
    /// That branch's full name, if it is known.
    pub branch: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[expect(clippy::enum_variant_names, reason = "the names are the API's words")]
pub(crate) enum On {
    DefaultBranch,
    OtherBranch,
    NoBranch,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Tagged {
    /// The tag objects between the ref and the commit, outermost first. A lightweight tag has none.
    pub tags: Vec<Tag>,
    pub commit: RefCommit,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(crate) struct Tag {
    #[schema(value_type = String)]
    pub id: Oid,
    pub name: String,
    /// As the tag claims.
    pub tagger: String,
    pub message: String,
}

impl RefCommit {
    fn new(
        ListedCommit { commit, is_new, place, .. }: ListedCommit,
        default: Option<&str>,
    ) -> Self {
        let (on, branch) = match place {
            Some(Place::DefaultBranch) => (Some(On::DefaultBranch), default.map(str::to_owned)),
            Some(Place::OtherBranch(name)) => (Some(On::OtherBranch), name),
            Some(Place::NoBranch) => (Some(On::NoBranch), None),
            None => (None, None),
        };
        Self { commit: commit.into(), new: is_new, on, branch }
    }

    pub fn is_on_no_branch(&self) -> bool {
        self.on == Some(On::NoBranch)
    }

    /// Such as "new", or "on no branch".
    pub fn standing(&self, forge: &ForgeKind) -> String {
        let branch = self.branch.as_deref().map_or("another branch", short_name);
        let place = match self.on {
            Some(On::DefaultBranch) => format!("on the default branch, {branch}"),
            Some(On::OtherBranch) => format!("on {branch}, not on the default branch"),
            Some(On::NoBranch) => "on no branch".to_owned(),
            None => return if self.new { "new".to_owned() } else { format!("already at {forge}") },
        };
        if self.new { format!("new in this push; once that has landed, {place}") } else { place }
    }
}

impl RefChange {
    /// `now` lists the repository's refs as they are.
    pub fn new(
        update: &pack_review::Update,
        (base, file_count): (Option<Base>, usize),
        history: RefHistory,
        now: &Refs,
        is_held: bool,
    ) -> Self {
        let default = now.default_branch();
        let commits =
            |listed: Vec<_>| listed.into_iter().map(|it| RefCommit::new(it, default)).collect();
        let tag =
            |pack_review::Tag { id, name, tagger, message, .. }| Tag { id, name, tagger, message };
        let tagged = |pack_review::Tagged { tags, commit, .. }| Tagged {
            tags: tags.into_iter().map(tag).collect(),
            commit: RefCommit::new(commit, default),
        };
        Self {
            update: update.clone().into(),
            has_moved: is_held
                && now.tip(&update.name) != update.old
                && !(now.has_lost(update) || deletes_nothing(update)),
            revived_count: history.revived,
            default_branch: default.map(str::to_owned),
            base: base.map(|base| base.commit),
            base_is: base.map(|base| match base.kind {
                BaseKind::OldTip => BaseIs::OldTip,
                BaseKind::Fork => BaseIs::Fork,
                BaseKind::Parent => BaseIs::Parent,
            }),
            file_count,
            old_tag: history.old_tag.map(tagged),
            new_tag: history.new_tag.map(tagged),
            gained_count: history.gains.total,
            new_count: history.new,
            gained: commits(history.gains.listed),
            lost_count: history.loses.total,
            dropped_count: history.dropped,
            lost: commits(history.loses.listed),
        }
    }

    fn default_name(&self) -> &str {
        self.default_branch.as_deref().map_or("the default branch", short_name)
    }

    /// Whether the ref has an old tip that is not its base.
    pub fn has_other_base(&self) -> bool {
        self.update.old.is_some() && self.base_is.is_some_and(|it| it != BaseIs::OldTip)
    }

    /// What has changed at GitHub since the review, so that the push should not be approved.
    pub fn warning(&self, forge: &ForgeKind) -> Option<String> {
        let moved = format!(
            "This ref has moved at {forge} since the push, so an approval cannot land the push."
        );
        let revived = format!(
            "Since the review, {} has lost {} that this ref would bring back. No rule has judged \
             those changes, and the diff may lack them.",
            self.default_name(),
            count(self.revived_count, "commit")
        );
        self.has_moved.then_some(moved).or((self.revived_count > 0).then_some(revived))
    }

    /// How many files differ from which base, unless the ref is deleted.
    pub fn difference(&self) -> Option<String> {
        self.update.new?;
        let default = self.default_name();
        let base = match self.base.zip(self.base_is) {
            Some((base, BaseIs::OldTip)) => format!("its old tip, {}", base.short()),
            Some((base, BaseIs::Fork)) => {
                format!("{}, the latest commit that it shares with {default}", base.short())
            }
            Some((base, BaseIs::Parent)) => format!("{}, which it builds on", base.short()),
            None => "an empty tree, as it shares no history".to_owned(),
        };
        Some(match self.file_count {
            0 => format!("No file differs from {base}."),
            1 => format!("1 file differs from {base}."),
            files => format!("{files} files differ from {base}."),
        })
    }

    pub fn gains(&self, forge: &ForgeKind) -> Option<String> {
        let (total, existing) = (self.gained_count, self.gained_count - self.new_count);
        let commits = match (self.new_count, existing) {
            (0, 0) => return None,
            (_, 0) => count(total, "new commit"),
            (0, _) => format!("{} that {forge} already had", count(total, "commit")),
            (new, _) => {
                format!("{total} commits: {new} new, and {existing} that {forge} already had")
            }
        };
        Some(match self.update.old {
            Some(_) => format!("Gains {commits}."),
            None => format!("Compared with {}, it gains {commits}.", self.default_name()),
        })
    }

    pub fn losses(&self) -> Option<String> {
        let (total, default) = (self.lost_count, self.default_name());
        let fate = match (self.dropped_count, total - self.dropped_count) {
            (0, 0) if self.update.old.or(self.update.new).is_none() => {
                return Some("It was already gone.".to_owned());
            }
            (0, 0) if self.update.new.is_none() => {
                return Some(format!("All of its commits are on {default}."));
            }
            (0, 0) => return None,
            (_, 0) => "left on no branch".to_owned(),
            (0, _) => "still on a branch".to_owned(),
            (dropped, kept) => format!("{dropped} left on no branch, and {kept} still on one"),
        };
        let is_default = self.default_branch.as_ref() == Some(&self.update.name);
        let lacking = match self.update.new.is_none() && !is_default {
            true => format!(" that {default} lacks"),
            false => String::new(),
        };
        Some(format!("Loses {}{lacking}: {fate}.", count(total, "commit")))
    }
}
