//! `vaubaan audit archive`. The gateway is asked to remove entries only once their file is on disk and verified.

use std::{
    io::{BufReader, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use reqwest::{Method, StatusCode};
use serde_json::json;

use super::Signers;
use crate::{
    cli::{Client, Output, new_file::NewFile, say},
    domain::{audit::Verifier, retention::ArchivedEntries},
};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  vaubaan audit archive audit-2026.jsonl --before 2027-01-01\n\n\
    The file becomes the only copy of those entries. Nothing is removed until it is on disk and verified."
)]
pub(in crate::cli) struct Args {
    /// The file to make. It must not exist yet
    file: PathBuf,
    /// Only entries before this date or time, in UTC unless it has a zone; or how long ago, such as 365d
    #[arg(long, value_name = "TIME")]
    before: String,
    #[command(flatten)]
    signers: Signers,
}

pub(super) async fn run(args: Args, client: &Client, out: Output) -> Result<()> {
    let name = args.file.display();
    let Some(archived) = save(&args, client).await.context("nothing was archived")? else {
        let nothing =
            json!({ "file": null, "entries": 0, "first": null, "last": null, "hash": null });
        return out.print(&nothing, |_| say!("No entry is that old, so no file was made."));
    };
    let ArchivedEntries { first, last, hash } = &archived;
    client.post::<ArchivedEntries>("/audit/archive", &archived).await.with_context(|| {
        format!(
            "{name} has entries {first} to {last}, but the gateway may still have them too. Keep the file, \
             and archive again under another name"
        )
    })?;
    let report = json!({
        "file": name.to_string(), "entries": last - first + 1, "first": first, "last": last, "hash": hash,
    });
    out.print(&report, |_| {
        say!("Moved entries {first} to {last} to {name}. Keep that file: the gateway no longer has them.");
        say!("To check the whole log, give `vaubaan audit verify` every archive, oldest first, and then an export.");
    })
}

/// Makes the file, unless no entry is old enough.
async fn save(args: &Args, client: &Client) -> Result<Option<ArchivedEntries>> {
    ensure!(
        args.file != Path::new("-"),
        "An archive must be a file, not standard output. Give its name."
    );
    let mut file = NewFile::start(&args.file, ".vaubaan-archive-")?;
    let request = client.request(Method::GET, "/audit/archive").query(&[("before", &args.before)]);
    let mut answer = client.response(request).await?;
    if answer.status() == StatusCode::NO_CONTENT {
        return Ok(None);
    }
    while let Some(chunk) =
        answer.chunk().await.context("the download was cut off; run it again")?
    {
        file.draft.write_all(&chunk).with_context(|| file.unwritable.clone())?;
    }
    let written = BufReader::new(file.draft.reopen().context("cannot read the file back")?);
    let mut verifier = Verifier::new(&args.signers.keys, &args.signers.accept_divergence);
    let verified = verifier.read(written).and_then(|()| verifier.finish(true));
    let log = verified.context("the entries do not verify")?;
    file.finish()?;
    Ok(Some(ArchivedEntries { first: log.first, last: log.last, hash: log.hash }))
}
