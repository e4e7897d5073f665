//! What follows from the kind of forge: how it runs workflows, and where its pages are.

use pack_review::Oid;

use super::ForgeKind;

/// The rules by which a review reads workflows.
pub(crate) fn workflow_rules(forge: ForgeKind) -> pack_review::Forge {
    match forge {
        ForgeKind::GitHub => pack_review::Forge::GitHub,
        ForgeKind::Gitea | ForgeKind::Forgejo => pack_review::Forge::Gitea,
        _ => pack_review::Forge::Git,
    }
}

/// The addresses of a repository's pages at the forge.
pub(crate) struct RepoPages {
    pub forge: ForgeKind,
    /// The repository's own page, without a final slash.
    pub home: String,
    pub is_wiki: bool,
}

impl RepoPages {
    /// What a move of a ref brought or removed. `None` if the forge is not known to have such a page.
    pub fn of_move(&self, old: Option<Oid>, new: Option<Oid>) -> Option<String> {
        let (traits, home) = (self.forge.traits(), &self.home);
        let usual = ["commit", "compare"].map(|page| traits.has_commit_pages.then_some(page));
        let [commit, compare] = if self.is_wiki { traits.wiki_pages } else { usual };
        Some(match (old, new, compare) {
            (Some(old), Some(new), Some(compare)) => format!("{home}/{compare}/{old}...{new}"),
            _ => format!("{home}/{}/{}", commit?, new.or(old)?),
        })
    }

    pub fn commit(&self, id: Oid) -> Option<String> {
        self.of_move(None, Some(id))
    }

    pub fn pull_request(&self, number: &u64) -> String {
        format!("{}/{}/{number}", self.home, self.forge.traits().pull_page)
    }
}
