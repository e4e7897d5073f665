//! The `git push` commands that the advice prints.

use pack_review::Action;

use crate::domain::{
    push::{PushView, checks::MAX_PRINTED_REFSPECS, view::Update},
    refs::BRANCHES,
    text::shell_word,
};

pub(super) struct PushCommand<'a> {
    push: &'a PushView,
    /// Each update, with the source of its refspec.
    updates: Vec<(String, &'a Update)>,
    /// A branch of the push, and the new branch that gets its commits instead.
    redirect: Option<(&'a str, &'a str)>,
    waits: bool,
}

fn pushed_id(update: &Update) -> String {
    update.new.map(|id| id.short()).unwrap_or_default()
}

impl<'a> PushCommand<'a> {
    /// Sends these very updates again.
    pub fn same(push: &'a PushView) -> Self {
        let updates = push.updates.iter().map(|update| (pushed_id(update), update)).collect();
        Self { push, updates, redirect: None, waits: false }
    }

    /// Sends the updates without those that a rule stops whatever they hold. Of those, a branch goes to
    /// a new branch if the mission has room for one. `rewritten` gives the source of a ref that has new history.
    pub fn rest(push: &'a PushView, rewritten: impl Fn(&str) -> Option<String>) -> Self {
        let redirect = push.other_branch.as_ref().map(|it| (&*it.instead_of, &*it.name));
        let mut command = Self { redirect, ..Self::same(push) };
        let stays = |update: &&Update| {
            command.redirects(&update.name) || !push.remedy.stopped_refs.contains(&update.name)
        };
        let with_source = |update: &'a Update| {
            (rewritten(&update.name).unwrap_or_else(|| pushed_id(update)), update)
        };
        command.updates = push.updates.iter().filter(stays).map(with_source).collect();
        command
    }

    /// Sends only the branch that a rule stops whatever it holds, to a new branch.
    pub fn proposal(push: &'a PushView) -> Option<Self> {
        let mut command = Self::rest(push, |_| None);
        let (branch, _) = command.redirect?;
        command.updates.retain(|(_, update)| update.name == branch);
        Some(command)
    }

    pub fn waiting(self) -> Self {
        Self { waits: true, ..self }
    }

    pub fn is_empty(&self) -> bool {
        self.updates.is_empty()
    }

    pub fn redirects(&self, name: &str) -> bool {
        self.redirect.is_some_and(|(branch, _)| branch == name)
    }

    /// Whether it can ask for a pull request, which takes a push of one branch.
    pub fn is_proposal(&self) -> bool {
        let updates = self.updates.iter().map(|(_, update)| update);
        let branches = updates.filter(|it| it.new.is_some() && it.name.starts_with(BRANCHES));
        self.redirect.is_some() && branches.count() == 1
    }

    /// The command, or a description of it if the push has too many refs to spell out.
    pub fn line(&self) -> String {
        let options = [
            (self.push.certificate.is_some(), "--signed "),
            (self.waits, "-o wait "),
            (self.is_proposal(), "-o pr "),
        ];
        let options = String::from_iter(options.iter().filter(|it| it.0).map(|it| it.1));
        if self.push.update_count > MAX_PRINTED_REFSPECS {
            return match options.trim_end() {
                "" => "repeat your push".to_owned(),
                options => format!("repeat your push with {options}"),
            };
        }
        let (mut leases, mut refspecs) = (String::new(), String::new());
        for (source, Update { name, old, action, .. }) in &self.updates {
            let redirected = self.redirect.filter(|(branch, _)| branch == name).map(|(_, to)| to);
            if let (None, Action::Force, Some(old)) = (redirected, action, old) {
                leases += &shell_word(&format!("--force-with-lease={name}:{}", old.short()));
                leases += " ";
            }
            refspecs += " ";
            refspecs += &shell_word(&format!("{source}:{}", redirected.unwrap_or(name)));
        }
        format!("git push {options}{leases}origin{refspecs}")
    }
}
