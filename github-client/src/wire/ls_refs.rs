//! Protocol v2's `ls-refs`.

use super::{MAX_DATA, Request, WireError, line, object_id};
use crate::{ObjectId, Ref, Refs};

pub(crate) fn request(prefixes: &[&str]) -> Vec<u8> {
    let mut request = Request::command("ls-refs");
    for argument in ["symrefs\n", "peel\n", "unborn\n", "ref-prefix HEAD\n"] {
        request.line(argument);
    }
    // A prefix too long for a line matches no ref that could be listed.
    let lines = prefixes.iter().map(|prefix| format!("ref-prefix {prefix}\n"));
    lines.filter(|line| line.len() <= MAX_DATA).for_each(|line| request.line(&line));
    request.finish()
}

pub(crate) fn parse(input: &[u8], prefixes: &[&str]) -> Result<Refs, WireError> {
    listing(input, prefixes).map(|(found, _)| found)
}

/// Like `parse`, and lists the default branch whatever the prefixes.
pub(crate) fn parse_with_default_branch(
    input: &[u8],
    prefixes: &[&str],
) -> Result<Refs, WireError> {
    let (mut found, head_id) = listing(input, prefixes)?;
    if let (Some(name), Some(id)) = (found.head.clone(), head_id) {
        found.refs.entry(name).or_insert(Ref { id, peeled: None });
    }
    Ok(found)
}

/// The refs, and the id of `HEAD`. A server may list more than was asked for, so the prefixes are
/// applied here too.
fn listing(mut input: &[u8], prefixes: &[&str]) -> Result<(Refs, Option<ObjectId>), WireError> {
    let mut prefixes = prefixes.to_vec();
    prefixes.sort_unstable();
    prefixes.dedup_by(|longer, shorter| longer.starts_with(*shorter));
    let wanted = |name: &str| {
        let before = &prefixes[..prefixes.partition_point(|prefix| *prefix <= name)];
        before.last().is_some_and(|prefix| name.starts_with(prefix))
    };

    let (mut found, mut head_id) = (Refs::default(), None);
    while let Some(line) = line(&mut input)? {
        let Ok(line) = str::from_utf8(line) else { continue };
        let mut fields = line.split(' ');
        let (Some(id), Some(name)) = (fields.next(), fields.next()) else {
            return Err(WireError::Malformed("a ref without a name"));
        };
        let id = (id != "unborn").then(|| object_id(id.as_bytes())).transpose()?;
        // Git gives the null id for a ref that is deleted while it is being listed.
        let id = id.filter(|id| !id.is_null());
        let mut attribute = |key| fields.find_map(|field| field.strip_prefix(key));
        if name == "HEAD" {
            found.head = attribute("symref-target:").map(str::to_owned);
            head_id = id;
        } else if let Some(id) = id.filter(|_| wanted(name)) {
            let peeled = attribute("peeled:").map(|hex| object_id(hex.as_bytes())).transpose()?;
            found.refs.insert(name.to_owned(), Ref { id, peeled });
        }
    }
    Ok((found, head_id))
}

#[cfg(test)]
mod tests {
    use super::{super::framed, *};

    #[test]
    fn refs_are_peeled_and_kept_to_the_prefixes() {
        let (a, b) = ("a".repeat(40), "b".repeat(40));
        let answer = framed(&[
            &format!("{a} HEAD symref-target:refs/heads/trunk\n"),
            &format!("{a} refs/heads/trunk\n"),
            &format!("{a} refs/pull/1/head\n"),
            &format!("{b} refs/tags/v1 peeled:{a}"),
            "0000",
        ]);
        let prefixes = ["refs/tags/", "refs/heads/a", "refs/heads/"];
        let found = parse(answer.as_bytes(), &prefixes).unwrap();
        assert_eq!(found.head.as_deref(), Some("refs/heads/trunk"));
        assert_eq!(Vec::from_iter(found.refs.keys()), ["refs/heads/trunk", "refs/tags/v1"]);
        assert_eq!(found.refs["refs/tags/v1"].peeled.unwrap().to_string(), a);
        for end in 0..answer.len() {
            assert_eq!(parse(&answer.as_bytes()[..end], &prefixes), Err(WireError::Truncated));
        }
    }

    #[test]
    fn a_ref_with_the_null_id_does_not_exist() {
        let answer = framed(&[&format!("{} refs/heads/going\n", "0".repeat(40)), "0000"]);
        assert_eq!(parse(answer.as_bytes(), &[""]), Ok(Refs::default()));
    }

    #[test]
    fn an_empty_repository_still_names_its_default_branch() {
        let answer = framed(&["unborn HEAD symref-target:refs/heads/main\n", "0000"]);
        let found = parse(answer.as_bytes(), &[""]).unwrap();
        assert_eq!(found, Refs { head: Some("refs/heads/main".into()), ..Refs::default() });
    }

    #[test]
    fn other_answers_are_told_apart() {
        let parse = |text: &str| parse(text.as_bytes(), &[""]).unwrap_err();
        assert_eq!(parse(&framed(&[&format!("{} HEAD", "a".repeat(64))])), WireError::Sha256);
        assert_eq!(parse(&framed(&["ERR disabled\n"])), WireError::Remote("disabled".into()));
        assert!(matches!(parse("<html>"), WireError::Malformed(_)));
    }
}
