//! The `files` of a comparison or a commit, from one run of git.

use std::{
    io::{self, BufRead, BufReader},
    ops::Range,
    process::Stdio,
};

use serde_json::{Value, json};

use super::{RepoContext, common_json::escape};

/// A longer patch is left out, with no count of its lines, as GitHub leaves out large ones.
const MAX_PATCH_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct File {
    pub name: String,
    previous_name: Option<String>,
    status: &'static str,
    blob: String,
    patch: String,
}

impl File {
    /// A modified file that no commit has.
    pub fn fake(name: &str) -> Self {
        let patch = "@@ -1 +1 @@\n-before\n+after\n".into();
        Self {
            name: name.into(),
            previous_name: None,
            status: "modified",
            blob: "1".repeat(40),
            patch,
        }
    }

    /// How many lines start with `sign`.
    pub fn count(&self, sign: char) -> usize {
        self.patch.lines().filter(|line| line.starts_with(sign)).count()
    }

    pub fn json(&self, context: &RepoContext, commit: &str) -> Value {
        let (added, deleted) = (self.count('+'), self.count('-'));
        let path = escape(&self.name);
        let mut file = json!({
            "sha": self.blob, "filename": self.name, "status": self.status,
            "additions": added, "deletions": deleted, "changes": added + deleted,
            "blob_url": format!("{}/blob/{commit}/{path}", context.html_url),
            "raw_url": format!("{}/raw/{commit}/{path}", context.html_url),
            "contents_url": format!("{}/contents/{path}?ref={commit}", context.api_url),
        });
        if let Some(patch) = self.patch.strip_suffix('\n') {
            file["patch"] = patch.into();
        }
        if let Some(name) = &self.previous_name {
            file["previous_filename"] = name.as_str().into();
        }
        file
    }
}

/// Lists the files that differ between `from` and `to`, in path order. Returns the files at the
/// indices `wanted`, and the total number of files.
pub(super) fn files(
    context: &RepoContext,
    from: &str,
    to: &str,
    wanted: Range<usize>,
) -> io::Result<(Vec<File>, usize)> {
    let git = context.git().clone().with("core.bigFileThreshold", MAX_PATCH_BYTES);
    let mut command =
        git.command(&["diff-tree", "-r", "-z", "--find-renames", "--raw", "--patch", from, to]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    // Closing the pipe stops git, so the patches past the wanted ones are never computed.
    let read = read(BufReader::new(child.stdout.take().expect("stdout is piped")), wanted);
    child.wait()?;
    read
}

fn read(mut output: impl BufRead, wanted: Range<usize>) -> io::Result<(Vec<File>, usize)> {
    let mut files = Vec::new();
    while let Some(file) = read_record(&mut output)? {
        files.push(file);
    }
    let total = files.len();
    files.truncate(wanted.end);
    read_patches(output, &mut files)?;
    Ok((files.split_off(wanted.start.min(files.len())), total))
}

fn read_record(output: &mut impl BufRead) -> io::Result<Option<File>> {
    let mut field = || {
        let mut bytes = Vec::new();
        output
            .read_until(0, &mut bytes)
            .map(|_| String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_string())
    };
    let record = field()?;
    let [_, _, old, new, change] = record.split(' ').collect::<Vec<_>>()[..] else {
        return Ok(None);
    };
    let status = match change {
        "A" => "added",
        "D" => "removed",
        "M" if old != new => "modified",
        "M" | "T" => "changed",
        _ => "renamed",
    };
    let previous_name = if status == "renamed" { Some(field()?) } else { None };
    let blob = if status == "removed" { old } else { new }.into();
    Ok(Some(File { name: field()?, previous_name, status, blob, patch: String::new() }))
}

fn read_patches(output: impl BufRead, files: &mut [File]) -> io::Result<()> {
    let (mut header, mut seen, mut in_hunks) = (Vec::new(), 0, false);
    for line in output.split(b'\n') {
        let line = line?;
        if line.starts_with(b"diff --git ") {
            // A change of type is two patches under the same header.
            seen += usize::from(line != header);
            (header, in_hunks) = (line, false);
            if seen > files.len() {
                break;
            }
        } else if in_hunks || line.starts_with(b"@@") {
            in_hunks = true;
            files[seen - 1].patch.extend([&*String::from_utf8_lossy(&line), "\n"]);
        }
    }
    files
        .iter_mut()
        .filter(|file| file.patch.len() > MAX_PATCH_BYTES)
        .for_each(|file| file.patch.clear());
    Ok(())
}
