//! Reads a Makefile into its variables, includes and rules, and expands `$(…)` in their texts.

use std::{collections::BTreeMap, rc::Rc};

use makefile_lossless::{Makefile, MakefileVariant};

use super::{
    Walk,
    address::{join, parent},
    command::Command,
    shell::{Dialect, Shell},
};
use crate::signs::ci::text::{self, Choices, distinct, unknown};

const MAX_SIZE: usize = 1 << 20;

/// One file, with every branch of its conditionals. Each part has its line's number.
pub(super) struct Parts {
    pub assignments: Vec<Assignment>,
    pub includes: Vec<(usize, String)>,
    /// Lines such as `$(shell …)` that stand alone.
    pub expressions: Vec<(usize, String)>,
    pub rules: Vec<Rc<Rule>>,
}

pub(super) struct Assignment {
    pub line: usize,
    pub name: String,
    pub operator: String,
    pub value: String,
}

pub(super) struct Rule {
    pub line: usize,
    pub targets: String,
    pub prerequisites: String,
    pub recipe: Vec<(usize, String)>,
}

/// An error completes "It …".
pub(super) fn parse(text: &str) -> Result<Parts, &'static str> {
    if text.len() > MAX_SIZE {
        return Err("is larger than 1 MiB");
    }
    let makefile = Makefile::parse_with_variant(text, MakefileVariant::GNUMake).tree();
    let assignments = makefile.variable_definitions().filter_map(|it| {
        let (line, operator) = (it.line() + 1, it.assignment_operator().unwrap_or_default());
        Some(Assignment {
            line,
            name: it.name()?,
            operator,
            value: it.value_for(MakefileVariant::GNUMake)?,
        })
    });
    let rules = makefile.rules().map(|rule| {
        let prerequisites = rule.prerequisites().chain(rule.order_only_prerequisites());
        Rc::new(Rule {
            line: rule.line() + 1,
            targets: Vec::from_iter(rule.targets()).join(" "),
            prerequisites: Vec::from_iter(prerequisites).join(" "),
            recipe: recipe(&rule),
        })
    });
    Ok(Parts {
        assignments: assignments.collect(),
        includes: makefile.includes().filter_map(|it| Some((it.line() + 1, it.path()?))).collect(),
        expressions: makefile
            .expression_statements()
            .map(|it| (it.line() + 1, it.to_string()))
            .collect(),
        rules: rules.collect(),
    })
}

/// The rule's commands, with those inside conditionals.
fn recipe(rule: &makefile_lossless::Rule) -> Vec<(usize, String)> {
    use makefile_lossless::ConditionalItem as Item;
    let (mut lines, mut ahead) = (Vec::new(), Vec::from_iter(rule.body_items()));
    while let Some(item) = ahead.pop() {
        match item {
            Item::Recipe(line) => lines.push((line.line() + 1, line.shell_text())),
            Item::Item(makefile_lossless::MakefileItem::Conditional(conditional)) => {
                conditional.branches().for_each(|branch| ahead.extend(branch.items()));
            }
            _ => {}
        }
    }
    lines.sort();
    lines
}

/// The variables of one run of `make`, each with the texts that it may have, not yet expanded.
#[derive(Clone)]
pub(super) struct Macros<'a> {
    pub command: Command<'a>,
    pub defined: Rc<BTreeMap<String, Choices>>,
    /// `$@`, `$1` and the like, which are expanded already.
    pub automatic: BTreeMap<String, Choices>,
    /// The variables that are being expanded.
    pub open: Vec<String>,
}

impl Walk<'_> {
    pub(super) fn expand_make(&mut self, mut rest: &str, macros: &mut Macros) -> Choices {
        let mut texts = vec![String::new()];
        while let Some((before, after)) =
            rest.split_once('$').filter(|_| self.spend(rest.len() / 16))
        {
            let reference;
            (reference, rest) = split_reference(after);
            let mut values = unknown();
            match reference {
                "$" => values = vec!["$".to_owned()],
                _ => self.nested(|walk| values = walk.reference(reference, macros)),
            }
            texts = text::concat(&texts, &[before.to_owned()], &self.files.budget);
            texts = text::concat(&texts, &values, &self.files.budget);
        }
        text::concat(&texts, &[rest.to_owned()], &self.files.budget)
    }

    fn reference(&mut self, reference: &str, macros: &mut Macros) -> Choices {
        let Some((function, rest)) = reference.split_once([' ', '\t']) else {
            let names = self.expand_make(reference, macros);
            return distinct(
                names.iter().flat_map(|name| self.make_variable(name, macros)).collect(),
            );
        };
        let arguments = split_arguments(rest.trim_start());
        let mut all = |walk: &mut Self, texts: &[&str]| {
            distinct(texts.iter().flat_map(|it| walk.expand_make(it, macros)).collect())
        };
        match (function, &arguments[..]) {
            ("shell", _) => {
                let scripts = all(self, &[rest]);
                distinct(scripts.iter().flat_map(|it| self.output(it, macros.command)).collect())
            }
            ("wildcard" | "strip" | "sort" | "firstword" | "lastword" | "or", texts) => {
                all(self, texts)
            }
            ("abspath" | "realpath", texts) => {
                all(self, texts).iter().map(|it| join(macros.command.folder, it)).collect()
            }
            ("dir", texts) => all(self, texts)
                .iter()
                .map(|it| format!("{}/", parent(&join(macros.command.folder, it))))
                .collect(),
            ("if", [condition, branches @ ..]) => {
                all(self, &[condition]);
                all(self, branches)
            }
            ("foreach", [name, list, body]) => {
                let lists = all(self, &[list]);
                let items = lists.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned);
                macros.automatic.insert(name.trim().to_owned(), distinct(items.collect()));
                self.expand_make(body, macros)
            }
            ("call", [name, given @ ..]) => {
                let values = Vec::from_iter(given.iter().map(|it| all(self, &[it])));
                macros.automatic.extend((1..).map(|it: usize| it.to_string()).zip(values));
                self.make_variable(name.trim(), macros)
            }
            (_, texts) => {
                all(self, texts);
                unknown()
            }
        }
    }

    pub(super) fn make_variable(&mut self, name: &str, macros: &mut Macros) -> Choices {
        let defined = macros.defined.clone();
        let known = macros.automatic.get(name).cloned();
        let Some(texts) = defined.get(name).filter(|_| known.is_none()) else {
            return known.unwrap_or_else(|| macros.command.variables.get_or_unknown(name));
        };
        if macros.open.iter().any(|open| open == name) {
            return vec![String::new()];
        }
        macros.open.push(name.to_owned());
        let values = texts.iter().flat_map(|text| self.expand_make(text, macros)).collect();
        macros.open.pop();
        distinct(values)
    }

    /// Follows a script, and returns what it writes.
    pub(super) fn output(&mut self, script: &str, command: Command) -> Choices {
        let mut shell = Shell { variables: command.variables.clone(), ..Shell::default() };
        shell.variables.set("PWD", vec![command.folder.to_owned()], &self.files.budget);
        self.script_in(script, Dialect::Fragment, &mut shell);
        shell.output.texts()
    }
}

/// Splits what follows a `$` into the reference, without its brackets, and the rest.
fn split_reference(text: &str) -> (&str, &str) {
    let (open, close) = match text.chars().next() {
        Some('(') => ('(', ')'),
        Some('{') => ('{', '}'),
        first => return text.split_at(first.map_or(0, char::len_utf8)),
    };
    let mut depth = 0;
    let end = text.find(|character| {
        depth += i32::from(character == open) - i32::from(character == close);
        depth == 0
    });
    end.map_or((&text[1..], ""), |end| (&text[1..end], &text[end + 1..]))
}

fn split_arguments(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |character| {
        depth +=
            i32::from(matches!(character, '(' | '{')) - i32::from(matches!(character, ')' | '}'));
        character == ',' && depth == 0
    };
    text.split(separates).collect()
}
