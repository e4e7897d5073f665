//! `go.mod`, `go.work` and `go.sum`.

use super::{
    hashes::Hash,
    lock::Package,
    model::Model,
    source::Source,
    syntax::{Outcome, bad_line, offset_in},
};

/// Reads `go.work` too. A directive that is not known is skipped, since Go adds them.
pub fn read_mod(text: &str, model: &mut Model) -> Outcome {
    let mut block = None;
    for line in text.lines() {
        let words = words(line).ok_or_else(|| bad_line(text, line))?;
        let is_valid = match (block, words.as_slice()) {
            (_, []) | (None, [_, "(", ")"]) => true,
            (None, [verb, "("]) => block.replace(*verb).is_none(),
            (Some(_), [")"]) => block.take().is_some(),
            (Some(verb), arguments) => directive(model, verb, arguments),
            (None, [verb, arguments @ ..]) => directive(model, verb, arguments),
        };
        if !is_valid {
            return Err(bad_line(text, line));
        }
    }
    block.map_or(Ok(()), |_| Err("has a block that does not end".to_owned()))
}

/// The words before a comment, without their quotes. `None` for a string with an escape or no end.
fn words(line: &str) -> Option<Vec<&str>> {
    let (mut words, mut rest) = (Vec::new(), line.trim());
    while !rest.is_empty() && !rest.starts_with("//") {
        let (word, after) = match rest.chars().next()? {
            quote @ ('"' | '`') => rest[1..].split_once(quote).filter(|it| !it.0.contains('\\'))?,
            '(' | ')' => rest.split_at(1),
            _ => {
                let end = rest.find(|it: char| it.is_whitespace() || "()".contains(it));
                let word = &rest[..end.unwrap_or(rest.len())];
                rest.split_at(word.find("//").unwrap_or(word.len()))
            }
        };
        words.push(word);
        rest = after.trim_start();
    }
    Some(words)
}

/// Whether the directive is well formed.
fn directive(model: &mut Model, verb: &str, arguments: &[&str]) -> bool {
    match (verb, arguments) {
        ("module", [name]) => return model.name.replace((*name).to_owned()).is_none(),
        ("require", [name, _]) => model.dependency(name, name, &Source::Configured),
        ("use", [path]) => model.member("use", path),
        ("replace", [name, "=>", path] | [name, _, "=>", path]) => {
            let source = model.path_source(path);
            if source == Source::Inside {
                model.local_names.insert((*name).to_owned());
            }
            model.origin(name, name, &source);
        }
        ("replace", [name, "=>", other, _] | [name, _, "=>", other, _]) => model.alias(name, other),
        ("module" | "require" | "use" | "replace", _) => return false,
        _ => return verb.bytes().all(|it| it.is_ascii_lowercase()) && !arguments.is_empty(),
    }
    true
}

/// A version has one line for its code and one for its `go.mod`. With only the second, Go does not
/// download the module.
pub fn read_sum(text: &str, model: &mut Model) -> Outcome {
    let mut current: Option<Package> = None;
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("//")) {
        let mut words = line.split_whitespace();
        let [Some(name), Some(version), Some(hash), None] = std::array::from_fn(|_| words.next())
        else {
            return Err(bad_line(text, line));
        };
        let (version, file) =
            version.strip_suffix("/go.mod").map_or((version, "code"), |it| (it, "go.mod"));
        if let Some(done) = current.take_if(|it| (&*it.name, &*it.version) != (name, version)) {
            model.lock.add(done);
        }
        let package = current.get_or_insert_with(|| {
            let offset = offset_in(text, line).unwrap_or(0);
            Package { only_pins: true, ..Package::new(name, version, Source::Configured, offset) }
        });
        package.only_pins &= file == "go.mod";
        package.hashes.push(Hash::new(file, hash));
    }
    current.into_iter().for_each(|package| model.lock.add(package));
    Ok(())
}
