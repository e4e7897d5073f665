//! Follows `make` from its goals through their prerequisites to the commands of their recipes.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{
    Place, Role, Walk,
    address::{extension, join},
    command::Command,
    makefile::{self, Assignment, Macros, Parts, Rule},
    options::Options,
    paths::File,
    shell::Dialect,
};
use crate::signs::ci::{
    files::Source,
    text::{self, distinct, is_among, is_known},
};

/// One run of `make`.
struct Make<'a> {
    macros: Macros<'a>,
    /// The variables from the command line, which a Makefile cannot change.
    fixed: BTreeSet<&'a str>,
    files: Vec<(Rc<Source>, Rc<Parts>)>,
    /// Each target or pattern with a rule for it, in the order of the files.
    rules: Vec<(String, Rc<Source>, Rc<Rule>)>,
    made: BTreeSet<String>,
}

impl Walk<'_> {
    pub(super) fn make(&mut self, command: Command) {
        let with_value = "-C --directory -f --file --makefile -I -o -W";
        let options = Options::anywhere(command.arguments(), with_value);
        let target = options
            .values("-C --directory")
            .iter()
            .fold(command.folder.to_owned(), |at, it| join(&at, it));
        // A number is the value of `-j`.
        let operands = options.operands.iter().copied().filter(|it| it.parse::<u32>().is_err());
        let (settings, goals): (Vec<_>, Vec<_>) = operands.partition(|it| it.contains('='));
        let name = [&["make"], &goals[..]].concat().join(" ");
        for folder in self.folders(command.folder, &target) {
            if options.has("--version") || !self.is_new((&folder, command.words)) {
                continue;
            }
            self.enter(&name, &folder, |walk| {
                let mut make = Make::new(command.in_folder(&folder), &settings);
                let named = options.values("-f --file --makefile");
                let mut files = Vec::from_iter(
                    named.iter().flat_map(|it| walk.reach_word(&folder, it, Role::Runs)),
                );
                if named.is_empty() {
                    files.extend(
                        walk.reach_first(&folder, &["GNUmakefile", "makefile", "Makefile"]),
                    );
                }
                if files.is_empty() {
                    // An earlier command, such as `cmake`, has written the Makefile.
                    walk.runs_project(&folder, "Makefile");
                }
                files.iter().for_each(|file| walk.load(file, &mut make));
                walk.make_goals(&goals, &mut make);
            });
        }
    }

    fn load(&mut self, file: &File, make: &mut Make) {
        let is_loaded = make.files.iter().any(|(source, _)| source.path == file.path);
        let Some(source) = self.read(file).filter(|_| !is_loaded) else { return };
        let parse =
            || self.files.or_unreadable(&file.path, makefile::parse(&source.text)).map(Rc::new);
        let Some(parts) = self.files.parsed.makefiles.get(&file.path, parse) else { return };
        make.files.push((source.clone(), parts.clone()));
        make.macros.automatic.insert("MAKEFILE_LIST".to_owned(), vec![file.named.clone()]);
        for assignment in &parts.assignments {
            self.place = Place::new(source.clone(), assignment.line);
            self.assign_make(assignment, make);
        }
        for (line, text) in &parts.expressions {
            self.place = Place::new(source.clone(), *line);
            self.expand_make(text, &mut make.macros);
        }
        for (line, names) in &parts.includes {
            self.place = Place::new(source.clone(), *line);
            for name in self.make_words(names, make) {
                for file in self.reach_word(make.macros.command.folder, &name, Role::Runs) {
                    self.nested(|walk| walk.load(&file, make));
                }
            }
        }
    }

    /// Each assignment adds a possible value, since conditionals are not decided.
    fn assign_make(
        &mut self,
        Assignment { name, operator, value, .. }: &Assignment,
        make: &mut Make,
    ) {
        if make.fixed.contains(name.as_str()) || !self.spend(value.len()) {
            return;
        }
        let mut texts = match operator.as_str() {
            ":=" | "::=" | ":::=" => self.expand_make(value, &mut make.macros),
            "!=" => self.expand_make(&format!("$(shell {value})"), &mut make.macros),
            _ => vec![value.clone()],
        };
        if is_among(operator, ":= ::= :::= !=") {
            texts.iter_mut().for_each(|text| *text = text.replace('$', "$$"));
        }
        let from_environment = make.macros.command.variables.get(name).filter(|_| operator == "?=");
        let all = Rc::make_mut(&mut make.macros.defined).entry(name.clone()).or_default();
        if operator == "+=" && !all.is_empty() {
            *all = text::concat(all, &[format!(" {value}")], &self.files.budget);
        } else {
            all.extend(texts.into_iter().chain(from_environment.into_iter().flatten()));
        }
    }

    fn make_words(&mut self, text: &str, make: &mut Make) -> Vec<String> {
        let texts = self.expand_make(text, &mut make.macros);
        texts.iter().flat_map(|it| it.split_whitespace()).map(str::to_owned).collect()
    }

    fn make_goals(&mut self, goals: &[&str], make: &mut Make) {
        for (source, parts) in make.files.clone() {
            for rule in &parts.rules {
                self.place = Place::new(source.clone(), rule.line);
                let targets = self.make_words(&rule.targets, make);
                make.rules.extend(targets.into_iter().map(|it| (it, source.clone(), rule.clone())));
            }
        }
        let mut goals = Vec::from_iter(goals.iter().map(|it| it.to_string()));
        if goals.is_empty() && make.macros.defined.contains_key(".DEFAULT_GOAL") {
            goals = self.make_words("$(.DEFAULT_GOAL)", make);
        } else if goals.is_empty() {
            // An included file's first rule may come before the including file's.
            let is_goal = |target: &str| !target.starts_with('.') && !target.contains('%');
            let first = |file: &Rc<Source>| {
                make.rules.iter().find(|it| Rc::ptr_eq(&it.1, file) && is_goal(&it.0))
            };
            let includes_early = make.files.first().is_some_and(|(_, parts)| {
                parts.includes.first().is_some_and(|include| {
                    parts
                        .rules
                        .iter()
                        .find(|it| is_goal(&it.targets))
                        .is_none_or(|rule| include.0 < rule.line)
                })
            });
            let files = make.files.iter().take(if includes_early { usize::MAX } else { 1 });
            goals.extend(files.filter_map(|(file, _)| first(file)).map(|it| it.0.clone()));
        }
        for goal in goals {
            let glob = (!is_known(&goal)).then(|| self.glob(&goal)).flatten();
            let targets = make
                .rules
                .iter()
                .map(|it| &it.0)
                .filter(|it| glob.as_ref().is_some_and(|glob| glob.is_match(it)));
            let targets = distinct(targets.cloned().chain([goal]).collect());
            targets.iter().for_each(|target| self.make_target(target, make));
        }
    }

    fn make_target(&mut self, target: &str, make: &mut Make) {
        if !self.spend(make.rules.len() * 4 + target.len()) || !make.made.insert(target.to_owned())
        {
            return;
        }
        let has_recipe =
            make.rules.iter().any(|(name, _, rule)| name == target && !rule.recipe.is_empty());
        let rules = Vec::from_iter(make.rules.iter().filter_map(|(name, source, rule)| {
            let stem =
                if name == target { "" } else { stem(name, target).filter(|_| !has_recipe)? };
            Some((stem.to_owned(), source.clone(), rule.clone()))
        }));
        if rules.is_empty() && is_among(extension(target), "o c cc cpp") {
            // make's built-in rules compile it.
            self.runs_project(make.macros.command.folder, "cc");
        }
        for (stem, source, rule) in rules {
            self.place = Place::new(source.clone(), rule.line);
            let prerequisites = self.make_words(&rule.prerequisites.replace('%', &stem), make);
            // A pattern's own prerequisite is a source file, and is not matched against it again.
            for prerequisite in prerequisites
                .iter()
                .filter(|it| is_known(it) && (stem.is_empty() || !it.contains(target)))
            {
                self.nested(|walk| walk.make_target(prerequisite, make));
            }
            let first = prerequisites.first().cloned().unwrap_or_default();
            for (name, value) in [
                ("@", target.to_owned()),
                ("*", stem),
                ("<", first),
                ("^", prerequisites.join(" ")),
            ] {
                make.macros.automatic.insert(name.to_owned(), vec![value]);
            }
            self.recipe(&source, &rule, make);
        }
    }

    fn recipe(&mut self, source: &Rc<Source>, rule: &Rule, make: &mut Make) {
        let without_prefixes = |text: &str| {
            Vec::from_iter(text.lines().map(|it| it.trim_start_matches(['@', '-', '+', ' ', '\t'])))
                .join("\n")
        };
        let mut lines = rule.recipe.clone();
        if make.rules.iter().any(|it| it.0 == ".ONESHELL") {
            let whole = Vec::from_iter(lines.iter().map(|it| it.1.as_str())).join("\n");
            lines = Vec::from_iter(lines.first().map(|(line, _)| (*line, whole)));
        }
        for (line, text) in lines {
            self.place = Place::new(source.clone(), line);
            for script in self.expand_make(&text, &mut make.macros) {
                let script = without_prefixes(&script.replace("\\\n", " "));
                self.script(&script, Dialect::Fragment, make.macros.command);
            }
        }
    }
}

impl<'a> Make<'a> {
    fn new(command: Command<'a>, settings: &[&'a str]) -> Self {
        let settings = Vec::from_iter(settings.iter().filter_map(|it| it.split_once('=')));
        let folder = command.folder;
        let built_in = [
            ("MAKE", "make"),
            ("CC", "cc"),
            ("CXX", "c++"),
            ("SHELL", "sh"),
            ("CURDIR", folder),
            ("PWD", folder),
        ];
        let defined = built_in
            .iter()
            .chain(&settings)
            .map(|(name, value)| (name.to_string(), vec![value.to_string()]));
        Self {
            macros: Macros {
                command,
                defined: Rc::new(defined.collect()),
                automatic: BTreeMap::new(),
                open: Vec::new(),
            },
            fixed: settings.iter().map(|(name, _)| *name).collect(),
            files: Vec::new(),
            rules: Vec::new(),
            made: BTreeSet::new(),
        }
    }
}

/// What `%` stands for, if the target matches the pattern.
fn stem<'a>(pattern: &str, target: &'a str) -> Option<&'a str> {
    let (start, end) = pattern.split_once('%')?;
    target.strip_prefix(start)?.strip_suffix(end).filter(|stem| !stem.is_empty())
}
