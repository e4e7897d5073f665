//! Which refs the advised `git push` sends, and where.

use crate::domain::{
    push::{
        PushView,
        command_line::{self, MAX_REFSPECS, Refspec},
        view::Update,
    },
    refs::BRANCHES,
};

pub(super) struct PushCommand<'a> {
    push: &'a PushView,
    refspecs: Vec<Refspec>,
}

fn as_pushed(update: &Update) -> Refspec {
    Refspec::new(command_line::source(update.new), &update.name, update.old, update.action)
}

impl<'a> PushCommand<'a> {
    /// The command that sends these very updates again, or a description of it if they are too many to spell out.
    pub fn again(push: &PushView, waits: bool) -> String {
        if push.update_count > MAX_REFSPECS {
            return format!("repeat your push{}", if waits { " with -o wait" } else { "" });
        }
        let refspecs = Vec::from_iter(push.updates.iter().map(as_pushed));
        command_line::git_push(
            push.certificate.is_some(),
            waits.then_some("wait").as_slice(),
            &refspecs,
        )
    }

    /// Sends the updates without those that a rule stops whatever they hold. Of those, a branch goes to
    /// a new branch if the mission has room for one. `rewritten` gives the source of a ref that has new
    /// history. Of a push with too many refs to spell out, only that branch and those refs are sent.
    pub fn rest(push: &'a PushView, rewritten: impl Fn(&str) -> Option<String>) -> Self {
        let refspec = |update: &Update| {
            let (pushed, source) = (as_pushed(update), rewritten(&update.name));
            let other = push.other_branch.as_ref().filter(|it| it.instead_of == update.name);
            match (other, source) {
                (Some(other), source) => {
                    Some(Refspec::plain(source.unwrap_or(pushed.source), &other.name))
                }
                _ if push.remedy.stopped_refs.contains(&update.name) => None,
                (None, Some(source)) => Some(Refspec { source, ..pushed }),
                (None, None) => (push.update_count <= MAX_REFSPECS).then_some(pushed),
            }
        };
        Self { push, refspecs: push.updates.iter().filter_map(refspec).collect() }
    }

    /// Sends only the branch that a rule stops whatever it holds, to a new branch.
    pub fn proposal(push: &'a PushView) -> Option<Self> {
        let (other, mut command) = (push.other_branch.as_ref()?, Self::rest(push, |_| None));
        command.refspecs.retain(|refspec| refspec.name == other.name);
        Some(command)
    }

    pub fn is_empty(&self) -> bool {
        self.refspecs.is_empty()
    }

    /// Whether its one branch is the new branch, so that it can ask for a pull request.
    pub fn is_proposal(&self) -> bool {
        let is_branch = |it: &&Refspec| !it.source.is_empty() && it.name.starts_with(BRANCHES);
        let branches = self.refspecs.iter().filter(is_branch).map(|it| &it.name);
        self.push.other_branch.as_ref().is_some_and(|other| branches.eq([&other.name]))
    }

    pub fn line(&self) -> String {
        let options = self.is_proposal().then_some("pr");
        command_line::git_push(self.push.certificate.is_some(), options.as_slice(), &self.refspecs)
    }
}
