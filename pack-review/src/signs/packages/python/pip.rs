//! Requirements and constraints files, and `pip.conf`.

use std::collections::HashSet;

use super::{INDEX, Requirement, normalized, source_of};
use crate::signs::packages::{
    formats,
    hashes::Hash,
    lock::Package,
    model::Model,
    paths,
    source::{Source, without_query},
    syntax::{Outcome, bad_line, ini, offset_in},
};

/// Python ends a line at each of these.
const LINE_ENDS: [char; 10] =
    ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];

/// The options that have a value, long and short.
const OPTIONS: [(&str, &str); 8] = [
    ("index-url", "-i"),
    ("pypi-url", ""),
    ("extra-index-url", ""),
    ("find-links", "-f"),
    ("editable", "-e"),
    ("requirement", "-r"),
    ("constraint", "-c"),
    ("hash", ""),
];

const MAX_INCLUDES: usize = 16;
const MAX_LINE_BYTES: usize = 1 << 20;

pub fn read_conf(text: &str, model: &mut Model) -> Outcome {
    for (key, value) in ini::pip_conf(text)?.entries() {
        let option = key.rsplit('.').next().unwrap_or_default();
        value.to_string().split_whitespace().for_each(|value| apply(model, option, value));
    }
    Ok(())
}

/// An included file that has the name of a requirements file is judged when it changes. Any other
/// is read as a part of this one.
pub fn read_requirements(text: &str, model: &mut Model) -> Outcome {
    read_lines(text, model)?;
    let mut seen = HashSet::new();
    while let Some(name) = model.includes.pop() {
        let path = paths::resolve(model.tree, model.folder(), &name);
        let Some(path) = path.filter(|it| !formats::is_requirements(it) && seen.insert(it.clone()))
        else {
            continue;
        };
        if seen.len() > MAX_INCLUDES {
            return Err(format!("includes more than {MAX_INCLUDES} files"));
        }
        let Some(content) = model.tree.and_then(|tree| tree.read(&path)) else { continue };
        let waiting = model.includes.len();
        content
            .and_then(|bytes| read_lines(formats::text(&bytes, formats::MANIFEST_MIB)?, model))
            .map_err(|why| format!("includes {path}, which {why}"))?;
        for nested in &mut model.includes[waiting..] {
            *nested = paths::rebased(paths::split(&name).0, nested);
        }
    }
    Ok(())
}

fn read_lines(text: &str, model: &mut Model) -> Outcome {
    let mut lines = text.lines().flat_map(|line| line.split(LINE_ENDS));
    while let Some(first) = lines.next() {
        let (mut joined, mut line) = (String::new(), first);
        while let Some(start) = line.strip_suffix('\\').filter(|_| !is_comment(line)) {
            joined += start;
            line = lines.next().unwrap_or_default();
        }
        joined += if is_comment(line) { "" } else { line };
        let offset = offset_in(text, first).unwrap_or(0);
        if joined.len() > MAX_LINE_BYTES || read_line(model, &joined, offset).is_none() {
            return Err(bad_line(text, first));
        }
    }
    Ok(())
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// A line has a requirement, options, or a requirement and then its options.
fn read_line(model: &mut Model, line: &str, offset: usize) -> Option<()> {
    let words = Vec::from_iter(line.split_whitespace().take_while(|word| !word.starts_with('#')));
    let (requirement, options) =
        words.split_at(words.iter().position(|word| word.starts_with('-')).unwrap_or(words.len()));
    let (mut options, mut hashes) = (options.iter(), Vec::new());
    while let Some(word) = options.next() {
        let Some((name, attached)) = option(&unquoted(word)) else { continue };
        let value = attached.or_else(|| options.next().map(|word| unquoted(word)))?;
        match name {
            "hash" => hashes.push(Hash::new("", &value)),
            _ => apply(model, name, &value),
        }
    }
    let requirement = requirement.join(" ");
    match Requirement::parse(&requirement) {
        _ if requirement.is_empty() => {}
        Some(requirement) => named(model, &requirement, hashes, offset),
        None if requirement.starts_with(['.', '$']) || requirement.contains(['/', '\\']) => {
            unnamed(model, requirement.split([' ', ';']).next()?);
        }
        None => return None,
    }
    Some(())
}

/// pip splits options as a shell does.
fn unquoted(word: &str) -> String {
    word.replace(['"', '\'', '\\'], "")
}

/// An option's long name, and its value if the word has one. pip accepts any start of a long name.
fn option(word: &str) -> Option<(&'static str, Option<String>)> {
    let (name, value) = match word.strip_prefix("--") {
        Some(long) => {
            let (start, value) = long.split_once('=').map_or((long, None), |it| (it.0, Some(it.1)));
            (
                OPTIONS.iter().find(|(name, _)| !start.is_empty() && name.starts_with(start))?.0,
                value,
            )
        }
        None => {
            let (short, value) = word.split_at_checked(2)?;
            (OPTIONS.iter().find(|it| it.1 == short)?.0, Some(value).filter(|it| !it.is_empty()))
        }
    };
    Some((name, value.map(str::to_owned)))
}

fn apply(model: &mut Model, option: &str, value: &str) {
    match option {
        "index-url" | "pypi-url" | "extra-index-url" | "find-links" => {
            model.index(INDEX, option, value)
        }
        "requirement" | "constraint" => {
            model.index(INDEX, option, value);
            model.include(value);
        }
        "editable" => unnamed(model, value),
        _ => {}
    }
}

fn named(model: &mut Model, requirement: &Requirement, hashes: Vec<Hash>, offset: usize) {
    let name = normalized(requirement.name);
    let is_file = [".whl", ".zip", ".tar.gz"].iter().any(|end| requirement.name.ends_with(end));
    let source = if is_file { Source::Inside } else { requirement.source(model) };
    model.dependency(&name, requirement.name, &source);
    let version = requirement.versions.strip_prefix("==").map(str::trim);
    if let Some(version) = version.or(requirement.url.map(without_query)) {
        let package = Package::new(&name, version, Source::Configured, offset);
        model.lock.add(Package { hashes, only_pins: true, ..package });
    }
}

/// A URL or a path, which may give its name as `#egg=name`.
fn unnamed(model: &mut Model, address: &str) {
    let source = source_of(model, address);
    match address.split_once("#egg=").and_then(|(_, rest)| rest.split(['&', '[']).next()) {
        Some(name) => model.dependency(&normalized(name), name, &source),
        None => model.origin("A requirement", "", &source),
    }
}
