//! What a push does to its refs and files, for a terminal.

use std::io::IsTerminal;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use pack_review::LineKind;
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::show::{self, update_line};
use crate::{
    cli::{Client, Output, output, say},
    domain::{
        ForgeKind, PushId,
        diff::{
            Package, Packages, Patch, Patches, RefChange, RefChanges, RefCommit, Span, Tagged,
            spans,
        },
        push::PushView,
        refs::short_name,
        text::{self, count},
    },
};

/// What `push show` prints unless it is asked for all. Flagged changes are not counted against these.
const MAX_PATCHES: usize = 300;
const MAX_REFS: usize = 100;

#[derive(Args, Default)]
pub(in crate::cli) struct Choice {
    /// Only the difference between this ref's base and its new tip
    #[arg(long = "ref", value_name = "NAME")]
    name: Option<String>,
    /// Compare the ref with its old tip, and so include what it takes from the default branch
    #[arg(long)]
    from_old_tip: bool,
    /// Only the lines that differ from an earlier push. Default: the newest that this one follows
    #[arg(long, value_name = "PUSH", conflicts_with_all = ["name", "from_old_tip"])]
    since: Option<Option<PushId>>,
    /// Do not fold the unchanged parts of long lines
    #[arg(long)]
    whole_lines: bool,
    #[arg(skip)]
    is_short: bool,
}

impl Choice {
    pub fn of_show(all: bool) -> Self {
        Self { whole_lines: all, is_short: !all, ..Self::default() }
    }

    /// A request for the page of refs or patches at `path` that starts at `offset`.
    fn request(&self, client: &Client, path: &str, offset: usize) -> RequestBuilder {
        let request = client.request(Method::GET, path).query(&[("offset", offset)]);
        let request = request.query(&[("since", self.since.clone().flatten())]);
        request.query(&[("ref", &self.name)]).query(&[("from_old_tip", self.from_old_tip)])
    }
}

pub(super) async fn run(client: &Client, id: &PushId, choice: Choice, out: Output) -> Result<()> {
    if let Some(earlier) = choice.since.clone() {
        return run_since(client, id, earlier, choice, out).await;
    }
    let choice = &choice;
    if !out.json {
        let record: PushView = client.get(&format!("/pushes/{id}")).await?;
        if let Some(pruned) = record.pruned_note() {
            bail!(pruned);
        }
        ensure!(record.has_diff, "This push's files were not kept, so there is no diff.");
        return print(client, &record, choice).await;
    }
    let (refs, mut patches) = (refs(client, id, choice).await?.refs, Vec::new());
    each_patch(client, id, choice, |patch| patches.push(patch)).await?;
    out.print(&json!({ "refs": refs, "patches": patches }), |_| {})?;
    check_read(patches.iter().filter(|patch| patch.failed).count())
}

async fn run_since(
    client: &Client,
    id: &PushId,
    earlier: Option<PushId>,
    choice: Choice,
    out: Output,
) -> Result<()> {
    let earlier = match earlier {
        Some(earlier) => earlier,
        None => {
            let record: PushView = client.get(&format!("/pushes/{id}")).await?;
            let newest = record.earlier.into_iter().next().map(|it| it.id);
            newest.context(
                "This push follows no rejected or superseded one. Name a push after --since.",
            )?
        }
    };
    let (choice, mut patches) =
        (Choice { since: Some(Some(earlier.clone())), ..choice }, Vec::new());
    each_patch(client, id, &choice, |patch| patches.push(patch)).await?;
    out.print(&json!({ "since": earlier, "patches": patches }), |_| {
        say!("{} to show since push {earlier}.", count(patches.len(), "diff"));
        patches.iter().for_each(|patch| print_patch(patch, false, &choice));
    })?;
    let failed = patches.iter().filter(|patch| patch.failed).count();
    ensure!(
        failed == 0,
        "{} could not be compared. `vaubaan push diff {id}` shows all that this push does.",
        count(failed, "file")
    );
    Ok(())
}

pub(super) async fn print(client: &Client, record: &PushView, choice: &Choice) -> Result<()> {
    if !record.has_diff {
        show::print_paths(record);
        return Ok(());
    }
    let RefChanges { total, refs } = refs(client, &record.id, choice).await?;
    refs.iter().for_each(|change| print_ref(record, change));
    if choice.is_short && total > refs.len() {
        say!("\u{2026} and {} (see --all)", count(total - refs.len(), "more ref"));
    }
    let (mut failed, mut folded) = (0, 0);
    let left = each_patch(client, &record.id, choice, |patch| {
        failed += usize::from(patch.failed);
        match choice.is_short && patch.passing && !patch.risky {
            true => folded += 1,
            false => print_patch(&patch, total > 1, choice),
        }
    });
    if let left @ 1.. = left.await? {
        say!("\u{2026} and {} (see --all)", count(left, "more file"));
    }
    if folded > 0 {
        say!(
            "\u{2026} and {} to these files by single commits (see --all)",
            count(folded, "more change")
        );
    }
    check_read(failed)
}

fn check_read(failed: usize) -> Result<()> {
    ensure!(
        failed == 0,
        "{} could not be read, so this is not all that the push does. Try again before you approve it.",
        count(failed, "file")
    );
    Ok(())
}

async fn refs(client: &Client, id: &PushId, choice: &Choice) -> Result<RefChanges> {
    let mut all = RefChanges { total: 1, refs: Vec::new() };
    while all.refs.len() < if choice.is_short { all.total.min(MAX_REFS) } else { all.total } {
        let page: RefChanges = client
            .send(choice.request(client, &format!("/pushes/{id}/refs"), all.refs.len()))
            .await?;
        all.total = page.total;
        all.refs.extend(page.refs);
    }
    Ok(all)
}

/// Calls `each` for the chosen patches, and returns how many were left out.
async fn each_patch(
    client: &Client,
    id: &PushId,
    choice: &Choice,
    mut each: impl FnMut(Patch),
) -> Result<usize> {
    let page = async |offset: usize, limit: Option<usize>| -> Result<Patches> {
        let request = choice.request(client, &format!("/pushes/{id}/diff"), offset);
        client.send(request.query(&[("renames", true)]).query(&[("limit", limit)])).await
    };
    let mut shown = 0;
    loop {
        let Patches { total, patches } = page(shown, None).await?;
        let is_flagged = patches.last().map(|last| last.flagged);
        for patch in patches {
            if patch.too_large && (patch.flagged || !choice.is_short) {
                page(shown, Some(1)).await?.patches.into_iter().for_each(&mut each);
            } else {
                each(patch);
            }
            shown += 1;
        }
        let wants_more = is_flagged.is_some_and(|is| is || !choice.is_short || shown < MAX_PATCHES);
        if shown >= total || !wants_more {
            return Ok(total.saturating_sub(shown));
        }
    }
}

fn commit_line(forge: &ForgeKind, it: &RefCommit) -> String {
    format!("{} {} ({})", it.commit.id.short(), it.commit.split_message().0, it.standing(forge))
}

fn print_tagged(forge: &ForgeKind, label: &str, Tagged { tags, commit }: &Tagged) {
    say!("  {label} commit {}", commit_line(forge, commit));
    for tag in tags {
        say!("    Annotated tag {} {}, by {} as it claims:", tag.id.short(), tag.name, tag.tagger);
        tag.message.lines().for_each(|line| say!("      | {line}"));
    }
}

fn print_commits(forge: &ForgeKind, sentence: Option<String>, listed: &[RefCommit], total: usize) {
    sentence.inspect(|sentence| say!("  {sentence}"));
    listed.iter().for_each(|commit| say!("    {}", commit_line(forge, commit)));
    if total > listed.len() {
        say!("    and {} more", total - listed.len());
    }
}

fn print_ref(record: &PushView, change: &RefChange) {
    say!();
    say!("{}", update_line(&change.update));
    let forge = &record.forge;
    change.warning(forge).inspect(|warning| say!("  {warning}"));
    change.old_tag.iter().for_each(|it| print_tagged(forge, "Named", it));
    change.new_tag.iter().for_each(|it| print_tagged(forge, "Names", it));
    match change.gained_count == change.new_count && record.update_count == 1 {
        // The push's new commits are the same list.
        true => print_commits(forge, change.gains(forge), &[], 0),
        false => print_commits(forge, change.gains(forge), &change.gained, change.gained_count),
    }
    print_commits(forge, change.losses(), &change.lost, change.lost_count);
    change.difference().inspect(|sentence| say!("  {sentence}"));
    if change.has_other_base() {
        let (id, name) = (&record.id, text::shell_word(&change.update.name));
        say!(
            "  To compare it with its old tip: vaubaan push diff {id} --ref {name} --from-old-tip"
        );
    }
}

/// Wraps text that is already plain in a terminal's style, if the output has styles.
fn styled(on: u8, off: u8, text: &str) -> Option<String> {
    let has_styles = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    has_styles.then(|| format!("\x1b[{on}m{text}\x1b[{off}m"))
}

fn print_line(colour: u8, line: String) {
    output::raw((styled(colour, 0, &line).unwrap_or(line) + "\n").as_bytes());
}

fn print_patch(patch: &Patch, names_refs: bool, choice: &Choice) {
    let Patch { path, old_path, refs, flagged, commit, old_mode, new_mode, kind, .. } = patch;
    let mut labels = Vec::from_iter(flagged.then(|| "flagged".to_owned()));
    labels.extend(patch.passing.then(|| "in passing".to_owned()));
    if names_refs && !refs.is_empty() {
        let names = Vec::from_iter(refs.iter().map(|name| short_name(name)));
        labels.push(format!("on {}", text::cut(&names.join(", "), 200)));
    }
    match commit {
        _ if choice.since.is_some() || !flagged && !refs.is_empty() => {}
        Some(id) => labels.push(format!("in commit {id:.10}")),
        None => labels.push("between the tips".to_owned()),
    }
    let labels =
        if labels.is_empty() { String::new() } else { format!("  ({})", labels.join(", ")) };
    say!();
    print_line(1, text::plain(format!("diff {path}{labels}")));
    old_path.iter().for_each(|old| say!("renamed from {old}"));
    let kind = kind.as_ref().map(|kind| format!(" ({kind})")).unwrap_or_default();
    match (old_mode, new_mode) {
        (None, Some(mode)) => say!("new file mode {mode}{kind}"),
        (Some(mode), None) => say!("deleted file mode {mode}{kind}"),
        (Some(old), Some(new)) if old != new => say!("mode {old} -> {new}{kind}"),
        (Some(mode), _) if !kind.is_empty() => say!("mode {mode}{kind}"),
        _ if patch.text.is_empty() && old_path.is_none() => say!("(changed, and changed back)"),
        _ => {}
    }
    patch.remarks.iter().for_each(|remark| say!("note: {remark}"));
    patch.notes.iter().for_each(|note| say!("{}", text::note(note.risky, &note.text)));
    patch.packages.iter().for_each(print_packages);
    print_hunks(&patch.text, choice.whole_lines);
}

/// Each row starts with a bar, so that none can be taken for a line of the diff.
fn print_packages(packages: &Packages) {
    say!("{}", packages.summary());
    if !packages.rows.is_empty() {
        let row = |it: &Package| {
            [format!("| {}", it.change), it.name.clone(), it.versions(), it.details()]
        };
        output::table(
            ["| CHANGE", "PACKAGE", "VERSION", "REMARKS"],
            packages.rows.iter().map(row),
            "",
        );
    }
    if packages.unlisted() > 0 {
        say!("| and {} more", packages.unlisted());
    }
}

fn print_hunks(text: &str, whole_lines: bool) {
    // A carriage return stays on a changed line, where it may be the change.
    let lines = text.split_terminator('\n').map(|line| match line.bytes().next() {
        Some(b'+') => (LineKind::Added, line),
        Some(b'-') => (LineKind::Removed, line),
        // The remark on a missing line break stands among the changed lines.
        Some(b'\\') => (LineKind::Removed, line),
        _ => (LineKind::Context, line.strip_suffix('\r').unwrap_or(line)),
    });
    let lines = Vec::from_iter(lines);
    let unsigned =
        lines.iter().map(|(kind, line)| (*kind, line.as_bytes().get(1..).unwrap_or_default()));
    for ((_, line), spans) in lines.iter().zip(spans(&Vec::from_iter(unsigned))) {
        let colour = match line.bytes().next() {
            Some(b'+') => 32,
            Some(b'-') => 31,
            Some(b'@') => 36,
            _ => 0,
        };
        let Some((spans, (sign, rest))) =
            spans.filter(|_| !whole_lines).zip(line.split_at_checked(1))
        else {
            print_line(colour, text::plain(line));
            continue;
        };
        let plain = |range| text::plain(String::from_utf8_lossy(&rest.as_bytes()[range]));
        let shown = spans.into_iter().map(|span| match span {
            Span::Same(range) => plain(range),
            Span::Edited(range) => {
                let edit = plain(range);
                styled(7, 27, &edit).unwrap_or(format!("\u{27e6}{edit}\u{27e7}"))
            }
            Span::Folded(range) => format!("[\u{2026} {} unchanged bytes \u{2026}]", range.len()),
        });
        print_line(colour, [sign.to_owned()].into_iter().chain(shown).collect());
    }
}
