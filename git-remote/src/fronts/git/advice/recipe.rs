//! The git commands that carry out a review's rewrites. None of them changes a file of the working tree,
//! except the one that checks out the pushed branch.

use pack_review::{Oid, Remedy, RepoPath, Rewrite, RewriteBase};

use crate::domain::{
    refs::{BRANCHES, short_name},
    text::{is_deceptive, shell_word},
};

/// With more files than this, none is checked for a correction, which takes two commands for each.
const MAX_CORRECTED: usize = 10;
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
/// Merges without a working tree, and takes the first side of a conflict: the commit that follows
/// restores the agent's own resolution. git has `merge-tree -X ours` only from 2.43.
const MERGE_TREE: &str = "git -c merge.default=ours -c 'merge.ours.driver=git merge-file --ours %A %O %B || true' \
    merge-tree --write-tree";

pub(super) struct Recipe<'a> {
    rewrites: &'a [Rewrite],
    /// The rewrite, if there is only one and it is a branch's. It is then made on `HEAD`, since the
    /// local branch may have another name. Otherwise each local ref is set by its name in the push.
    on_head: Option<&'a Rewrite>,
    keeps_corrections: bool,
    sign: &'static str,
}

impl<'a> Recipe<'a> {
    pub fn new(remedy: &'a Remedy, may_correct: bool) -> Self {
        let on_head = match &remedy.rewrites[..] {
            [only] if only.name.starts_with(BRANCHES) => Some(only),
            _ => None,
        };
        Self {
            rewrites: &remedy.rewrites,
            on_head,
            keeps_corrections: may_correct
                && on_head.is_some_and(|it| it.left_out.len() <= MAX_CORRECTED),
            sign: if remedy.must_sign { "--gpg-sign " } else { "" },
        }
    }

    /// What to push to the ref `name` afterwards, if the recipe rewrites it.
    pub fn source(&self, name: &str) -> Option<String> {
        let rewrite = self.rewrites.iter().find(|it| it.name == name)?;
        Some(if self.on_head.is_some() { "HEAD".to_owned() } else { rewrite.name.clone() })
    }

    pub fn introduction(&self) -> Vec<String> {
        let any = |is: fn(&Rewrite) -> bool| self.rewrites.iter().any(is);
        let leaves_out = any(|it| !it.left_out.is_empty());
        let sentences = [
            (
                any(replaces_commits),
                "A later commit that undoes it is not enough: history must be rewritten. The commands below replace \
                 the flagged commits, and those after them, with one. (git rebase -i keeps them apart, but needs an editor.)",
            ),
            (
                leaves_out && self.keeps_corrections,
                "To keep a flagged file, correct it first. Otherwise its changes are left out, and stay in your working tree.",
            ),
            (
                leaves_out && !self.keeps_corrections,
                "The changes to the flagged files are left out. Your working tree stays as it is.",
            ),
            (
                any(|it| it.needs_message || it.tag_needs_message),
                "Put a new message in place of MESSAGE. The author is your user.name and user.email.",
            ),
        ];
        let said = sentences.iter().filter(|it| it.0).map(|it| it.1.to_owned());
        said.chain([
            "Run these in order. If one fails, stop, and push again for new commands:".to_owned()
        ])
        .collect()
    }

    pub fn commands(&self) -> Vec<String> {
        if let Some(rewrite) = self.on_head {
            return self.on_head(rewrite);
        }
        let mut commands = Vec::from_iter(self.rewrites.iter().map(is_as_pushed));
        commands.extend(self.rewrites.iter().flat_map(|it| self.by_name(it)));
        if self.rewrites.iter().any(replaces_commits) {
            commands.push("git reset --quiet".to_owned());
        }
        commands
    }

    fn on_head(&self, rewrite: &Rewrite) -> Vec<String> {
        let (tip, branch) = (rewrite.tip.short(), shell_word(short_name(&rewrite.name)));
        let has_work = |name: &str| format!("git merge-base --is-ancestor {tip} {name}");
        let mut commands = self.start(rewrite, "HEAD", "git reset --soft");
        // The pushed work is on the local branch of that name, or else it must be on `HEAD`.
        let on_branch = has_work(&shell_word(&rewrite.name));
        commands.insert(0, format!("{on_branch} 2>/dev/null && git switch -- {branch} || true"));
        commands[1].insert_str(0, &format!("{} && ", has_work("HEAD")));
        if self.keeps_corrections {
            commands.extend(rewrite.left_out.iter().map(pathspec).flat_map(|path| {
                [
                    format!("git diff --quiet -- {path} || git add --update -- {path}"),
                    format!("git diff --cached --quiet {tip} -- {path} && git reset --quiet -- {path} || true"),
                ]
            }));
        } else if !rewrite.left_out.is_empty() {
            commands.push(format!("git reset --quiet -- {}", pathspecs(rewrite)));
        }
        let (input, message) = message(rewrite);
        commands.push(format!("{input}git commit --allow-empty {}{message}", self.sign));
        commands
    }

    fn by_name(&self, rewrite: &Rewrite) -> Vec<String> {
        let name = shell_word(&rewrite.name);
        let set = format!("git update-ref {name}");
        let mut commands = self.start(rewrite, &name, &set);
        if replaces_commits(rewrite) {
            let (parent, source) = match rewrite.bases.is_empty() {
                true => (String::new(), EMPTY_TREE),
                false => (format!("-p {name} "), &*name),
            };
            commands.push(format!("git read-tree {}", rewrite.tip.short()));
            if !rewrite.left_out.is_empty() {
                commands.push(format!("git reset --quiet {source} -- {}", pathspecs(rewrite)));
            }
            let (input, message) = message(rewrite);
            commands.push(format!(
                "{set} $({input}git commit-tree {parent}{}{message} $(git write-tree))",
                self.sign
            ));
        }
        commands.extend(rewrite.tag.map(|tag| annotate(rewrite, tag)));
        commands
    }

    /// Puts the ref `name` at the rewrite's first base, and merges the others. `set` moves that ref.
    fn start(&self, rewrite: &Rewrite, name: &str, set: &str) -> Vec<String> {
        let Some((first, merged)) = rewrite.bases.split_first() else {
            return vec![format!("git update-ref -d {name}")];
        };
        let merge = |base: &RewriteBase| {
            let (other, sign) = (revision(base), self.sign);
            let tree = format!("$({MERGE_TREE} {name} {other} | head -n 1)");
            let message = format!("'Merge {}'", base.commit.short());
            format!("{set} $(git commit-tree -p {name} -p {other} {sign}-m {message} {tree})")
        };
        [format!("{set} {}", revision(first))].into_iter().chain(merged.iter().map(merge)).collect()
    }
}

/// Fails if the local ref has moved since the push, or is another of that name. Creates it if it is missing.
fn is_as_pushed(rewrite: &Rewrite) -> String {
    let (name, id) = (shell_word(&rewrite.name), rewrite.tag.unwrap_or(rewrite.tip).short());
    format!("git update-ref {name} {id} {id} 2>/dev/null || git update-ref {name} {id} ''")
}

fn replaces_commits(rewrite: &Rewrite) -> bool {
    !matches!(&rewrite.bases[..], [base] if base.commit == rewrite.tip)
}

fn revision(base: &RewriteBase) -> String {
    match &base.rewritten_in {
        Some(name) if name.starts_with(BRANCHES) => shell_word(name),
        Some(name) => shell_word(&format!("{name}^{{commit}}")),
        None => base.commit.short(),
    }
}

/// The start of a pipe, and the option, that give the new commit the messages of those that it replaces.
fn message(rewrite: &Rewrite) -> (String, &'static str) {
    if rewrite.needs_message {
        return (String::new(), "-m 'MESSAGE'");
    }
    let bases = String::from_iter(rewrite.bases.iter().map(|it| format!(" {}", it.commit.short())));
    let not = if bases.is_empty() { "" } else { " --not" };
    (format!("git log --reverse --format=%B {}{not}{bases} | ", rewrite.tip.short()), "-F -")
}

/// Makes the tag object anew, on the commit that the ref is at.
fn annotate(rewrite: &Rewrite, old: Oid) -> String {
    let names = [short_name(&rewrite.name), &rewrite.name].map(shell_word).join(" ");
    match rewrite.tag_needs_message {
        true => format!("git tag --force -m 'MESSAGE' -- {names}"),
        false => format!(
            "git cat-file tag {} | sed -e '1,/^$/d' -e '/^-----BEGIN/,$d' | git tag --force -F - -- {names}",
            old.short()
        ),
    }
}

fn pathspecs(rewrite: &Rewrite) -> String {
    Vec::from_iter(rewrite.left_out.iter().map(pathspec)).join(" ")
}

/// Names a file or folder from any working directory. Each byte that a terminal would not show is matched by `?`.
fn pathspec(path: &RepoPath) -> String {
    if let Some(text) = str::from_utf8(path.as_bstr()).ok().filter(|it| !it.contains(is_deceptive))
    {
        let is_plain =
            shell_word(text) == text && text.starts_with(|c: char| c == '.' || c.is_alphanumeric());
        return shell_word(&format!("{}{text}", if is_plain { ":/" } else { ":(top,literal)" }));
    }
    let mut pattern = ":(top)".to_owned();
    for chunk in path.as_bstr().utf8_chunks() {
        for c in chunk.valid().chars() {
            match c {
                '*' | '?' | '[' | '\\' => pattern.extend(['\\', c]),
                _ if is_deceptive(c) => pattern += &"?".repeat(c.len_utf8()),
                _ => pattern.push(c),
            }
        }
        pattern += &"?".repeat(chunk.invalid().len());
    }
    // A pattern with a wildcard does not match the files in a folder of that name.
    format!("{} {}", shell_word(&pattern), shell_word(&format!("{pattern}/*")))
}
