//! Follows `just` from a recipe through its dependencies to their commands.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Place, Role, Walk,
    address::{join, parent},
    command::Command,
    interpreters::language_of_line,
    options::Options,
    paths::File,
    shell::Dialect,
};
use crate::{
    signs::ci::text::{UNKNOWN, is_known},
    text::regex,
};

const NAMES: [&str; 4] = ["justfile", "Justfile", ".justfile", "JUSTFILE"];
const MAX_VALUE: usize = 4096;

static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    regex(r#"^@?([A-Za-z_][A-Za-z0-9_-]*)((?:[^:'"]|'[^']*'|"[^"]*")*):([^=].*)?$"#)
});
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"'[^']*'|"[^"]*"|`[^`]*`|[A-Za-z_][A-Za-z0-9_-]*(?:\(\))?|[^\s+]"#));

#[derive(Clone)]
struct Recipe {
    name: String,
    place: Place,
    parameters: String,
    dependencies: String,
    /// From the attribute `working-directory`.
    folder: Option<String>,
    body: Vec<(usize, String)>,
}

#[derive(Default)]
struct Justfile {
    /// The address of its folder.
    home: String,
    /// Variables, and settings under their name after `set `.
    values: BTreeMap<String, String>,
    aliases: BTreeMap<String, String>,
    /// Each module's name, with the addresses that its file may have.
    modules: BTreeMap<String, Vec<String>>,
    recipes: Vec<Rc<Recipe>>,
    loaded: BTreeSet<String>,
}

impl Walk<'_> {
    pub(super) fn just(&mut self, command: Command) {
        let (options, words) =
            Options::leading(command.arguments(), "-f --justfile -d --working-directory");
        if options.has("--version --list -l --fmt --summary")
            || !self.is_new((command.folder, command.words))
        {
            return;
        }
        let words = Vec::from_iter(
            words.iter().skip_while(|it| it.contains('=')).flat_map(|it| it.split("::")),
        );
        let name = format!("just {}", words.first().unwrap_or(&""));
        self.enter(name.trim_end(), command.folder, |walk| {
            let nearest = NAMES
                .iter()
                .filter_map(|name| walk.nearest(command.folder, name))
                .max_by_key(|it| it.len());
            let file = match options.value("-f --justfile") {
                Some(name) => walk.reach_first(command.folder, &[name]),
                None => walk.reach_first(nearest.unwrap_or(command.folder), &NAMES),
            };
            let folder = options.value("-d --working-directory").map(|it| join(command.folder, it));
            file.iter()
                .for_each(|file| walk.run_justfile(file, &words, folder.as_deref(), command));
        });
    }

    fn run_justfile(
        &mut self,
        file: &File,
        words: &[&str],
        folder: Option<&str>,
        command: Command,
    ) {
        let mut justfile = Justfile { home: parent(&file.named).to_owned(), ..Justfile::default() };
        self.load_justfile(file, &mut justfile, command);
        if let Some(addresses) = words.first().and_then(|name| justfile.modules.get(*name)) {
            let module = self.reach_first("", addresses);
            return module.iter().for_each(|it| {
                self.nested(|walk| walk.run_justfile(it, &words[1..], None, command))
            });
        }
        let set = justfile.values.get("set working-directory").map_or(".", String::as_str);
        let folder = folder.map_or_else(|| join(&justfile.home, set), str::to_owned);
        let first = justfile
            .recipes
            .iter()
            .find(|it| it.place.source.path == file.path)
            .map(|recipe| recipe.name.as_str())
            .filter(|_| words.is_empty());
        let mut done = BTreeSet::new();
        // Any word may be a recipe's name, with the words after it as its arguments.
        for (index, name) in words.iter().copied().chain(first).enumerate() {
            let arguments = words.get(index + 1..).unwrap_or_default();
            self.run_recipe(name, arguments, &justfile, &mut done, command.in_folder(&folder));
        }
    }

    fn load_justfile(&mut self, file: &File, justfile: &mut Justfile, command: Command) {
        let Some(source) = self.read(file).filter(|_| justfile.loaded.insert(file.path.clone()))
        else {
            return;
        };
        let (here, mut folder) = (parent(&file.named), None);
        for (index, line) in source.text.lines().enumerate() {
            self.place = Place::new(source.clone(), index + 1);
            if !self.spend(line.len() * 4) {
                return;
            } else if line.starts_with([' ', '\t']) {
                let recipe = justfile.recipes.last_mut().map(Rc::make_mut);
                recipe.into_iter().for_each(|it| it.body.push((index + 1, line.trim().to_owned())));
                continue;
            }
            let tokens = Vec::from_iter(
                TOKEN.find_iter(line).map(|it| it.as_str()).take_while(|it| *it != "#"),
            );
            let tokens = Vec::from_iter(
                tokens.into_iter().skip_while(|it| *it == "export").filter(|it| *it != "?"),
            );
            match tokens[..] {
                ["import", path] => {
                    for file in self.reach_word(here, unquoted(path), Role::Runs) {
                        self.nested(|walk| walk.load_justfile(&file, justfile, command));
                    }
                }
                ["mod", name] | ["mod", name, _] if !line.contains(':') => {
                    let base = join(here, tokens.get(2).map_or(name, |it| unquoted(it)));
                    let addresses =
                        ["", ".just", "/mod.just", "/justfile"].map(|it| format!("{base}{it}"));
                    justfile.modules.insert(name.to_owned(), addresses.into());
                }
                ["alias", name, ":", "=", target] => {
                    drop(justfile.aliases.insert(name.into(), target.into()))
                }
                ["set", name, ":", "=", value] => {
                    drop(justfile.values.insert(format!("set {name}"), unquoted(value).into()))
                }
                ["[", "working-directory", _, value, ..] => {
                    folder = Some(unquoted(value).to_owned())
                }
                [name, ":", "=", ref value @ ..] => {
                    let value =
                        self.just_value(value, &justfile.values, command.in_folder(&justfile.home));
                    justfile.values.insert(name.to_owned(), value);
                }
                _ => justfile.recipes.extend(HEADER.captures(line).map(|header| {
                    let part = |index| header.get(index).map_or("", |it| it.as_str()).to_owned();
                    let (place, folder, body) = (self.place.clone(), folder.take(), Vec::new());
                    Rc::new(Recipe {
                        name: part(1),
                        place,
                        parameters: part(2),
                        dependencies: part(3),
                        folder,
                        body,
                    })
                })),
            }
        }
    }

    /// The value of texts and variables that `+` or `/` join. Anything else in it is unknown.
    fn just_value(
        &mut self,
        tokens: &[&str],
        values: &BTreeMap<String, String>,
        command: Command,
    ) -> String {
        let mut value = String::new();
        for token in tokens {
            match *token {
                "/" => value.push('/'),
                "justfile_directory()" | "justfile_dir()" | "source_directory()" => {
                    value.push_str(command.folder)
                }
                "just_executable()" => value.push_str("just"),
                _ if token.starts_with('`') => {
                    value.push_str(&self.output(unquoted(token), command)[0])
                }
                _ if token.starts_with(['"', '\'']) => value.push_str(unquoted(token)),
                _ => value.push_str(values.get(*token).unwrap_or(&UNKNOWN.into())),
            }
            if value.len() > MAX_VALUE || !self.spend(value.len()) {
                return UNKNOWN.into();
            }
        }
        value
    }

    fn run_recipe(
        &mut self,
        name: &str,
        arguments: &[&str],
        justfile: &Justfile,
        done: &mut BTreeSet<String>,
        command: Command,
    ) {
        let name = justfile.aliases.get(name).map_or(name, String::as_str);
        if !self.spend(justfile.recipes.len() * 4) || !done.insert(name.to_owned()) {
            return;
        }
        for recipe in justfile.recipes.iter().filter(|it| it.name == name || !is_known(name)) {
            if !self.spend(justfile.values.iter().map(|it| 32 + it.1.len()).sum()) {
                return;
            }
            for dependency in TOKEN.find_iter(&recipe.dependencies) {
                self.nested(|walk| {
                    walk.run_recipe(dependency.as_str(), &[], justfile, done, command)
                });
            }
            let mut values = justfile.values.clone();
            for (index, parameter) in recipe.parameters.split_whitespace().take(64).enumerate() {
                let (name, default) = parameter
                    .split_once('=')
                    .map_or((parameter, None), |it| (it.0, Some(unquoted(it.1))));
                let count = if name.starts_with(['*', '+']) { usize::MAX } else { 1 };
                let given =
                    Vec::from_iter(arguments.iter().copied().skip(index).take(count)).join(" ");
                let value = if given.is_empty() {
                    default.map_or(UNKNOWN.into(), str::to_owned)
                } else {
                    given
                };
                values.insert(name.trim_start_matches(['*', '+', '$']).to_owned(), value);
            }
            let folder = join(command.folder, recipe.folder.as_deref().unwrap_or("."));
            self.recipe_body(
                recipe,
                &values,
                command.in_folder(&justfile.home),
                command.in_folder(&folder),
            );
        }
    }

    fn recipe_body(
        &mut self,
        recipe: &Recipe,
        values: &BTreeMap<String, String>,
        at_home: Command,
        command: Command,
    ) {
        let shebang = recipe.body.first().and_then(|(_, line)| line.strip_prefix("#!"));
        let mut script = String::new();
        for (index, (number, line)) in recipe.body.iter().enumerate() {
            if script.is_empty() {
                self.place = Place { number: *number, ..recipe.place.clone() };
            }
            let mut rest =
                if script.is_empty() { line.trim_start_matches(['@', '-']) } else { line };
            while let Some((before, (inside, after))) =
                rest.split_once("{{").and_then(|it| Some((it.0, it.1.split_once("}}")?)))
            {
                let tokens = Vec::from_iter(TOKEN.find_iter(inside).map(|it| it.as_str()));
                script.extend([before, &self.just_value(&tokens, values, at_home)]);
                rest = after;
            }
            script.extend([rest, "\n"]);
            // Without `#!`, each line has a shell of its own.
            if index + 1 == recipe.body.len() || (shebang.is_none() && !rest.ends_with('\\')) {
                match shebang {
                    Some(line) => self.run_text(&script, language_of_line(line), command),
                    None => self.script(&script, Dialect::Fragment, command),
                }
                script.clear();
            }
        }
    }
}

fn unquoted(token: &str) -> &str {
    token.trim_matches(['"', '\'', '`'])
}
