//! Finds the script that an interpreter is given, and follows a file in its language.

use super::{
    Place, Role, Walk,
    address::{extension, join, parent},
    command::{Command, Stream},
    options::Options,
    paths::File,
    programs::{INTERPRETERS, Interpreter, Language, language_of},
    shell::{Dialect, Shell},
};
use crate::signs::{
    FileKind,
    ci::text::{distinct, is_among, is_known},
};

impl Walk<'_> {
    /// `length` is how many of the command's words name the interpreter.
    pub(super) fn interpret(&mut self, interpreter: &Interpreter, length: usize, command: Command) {
        let (language, arguments) = (interpreter.language, &command.words[length..]);
        let rest = match language {
            Language::Shell => return self.run_shell(command.with_words(arguments)),
            Language::Windows => return self.run_windows(command.with_words(arguments)),
            _ => arguments,
        };
        // What follows `-m MODULE` belongs to the module.
        let module = rest.iter().position(|it| it == "-m").filter(|_| language == Language::Python);
        let (own, of_module) = rest.split_at(module.unwrap_or(rest.len()));
        let (options, operands) = Options::leading(own, interpreter.with_value);
        if operands.is_empty() && of_module.len() > 1 {
            return self.python_module(command.with_words(&of_module[1..]));
        }
        for loaded in
            options.values(interpreter.loads).into_iter().filter(|it| it.starts_with(['.', '/']))
        {
            self.run_file(loaded, Some(language), command.with_words(&[]));
        }
        if options.has("--test") {
            self.runs_project(command.folder, &format!("{} --test", command.program()));
        } else if let Some(text) = options.value(interpreter.inline) {
            self.run_text(text, language, command);
        } else if !options.has("--version -v -V --check") || language == Language::Python {
            self.run_operand(language, command.with_words(&rest[own.len() - operands.len()..]));
        }
    }

    /// The command's words are the shell's arguments.
    fn run_shell(&mut self, command: Command) {
        let (mut words, mut flags) = (command.words, String::new());
        while let Some((word, rest)) = words.split_first().filter(|it| it.0.starts_with(['-', '+']))
        {
            let letters = if word.starts_with("--") { "" } else { word };
            let has_value = letters.ends_with(['o', 'O']) || is_among(word, "--rcfile --init-file");
            flags.push_str(letters);
            words = rest.get(usize::from(has_value)..).unwrap_or_default();
        }
        match words {
            // With `-n`, the shell only checks the syntax.
            _ if flags.contains('n') => {}
            [text, rest @ ..] if flags.contains('c') => {
                let mut variables = command.variables.clone();
                variables.set_arguments(rest.get(1..).unwrap_or_default(), &self.files.budget);
                self.script(text, Dialect::Fragment, Command { variables: &variables, ..command });
            }
            _ if flags.contains('s') => self.run_operand(Language::Shell, command.with_words(&[])),
            _ => self.run_operand(Language::Shell, command.with_words(words)),
        }
    }

    fn run_windows(&mut self, command: Command) {
        let inline =
            command.words.iter().position(|it| is_among(&it.to_lowercase(), "-c -command /c //c"));
        let file =
            command.words.iter().find(|it| language_of(extension(it)) == Some(Language::Windows));
        match (inline, file) {
            (Some(index), _) => {
                self.script(&command.words[index + 1..].join(" "), Dialect::Windows, command)
            }
            (_, Some(file)) => {
                self.run_file(&file.replace('\\', "/"), Some(Language::Windows), command)
            }
            _ => {}
        }
    }

    /// Runs the file that the first word names, or else standard input.
    fn run_operand(&mut self, language: Language, command: Command) {
        let inner = Command { input: &Stream::Unknown, ..command };
        match (command.words.first().filter(|it| *it != "-"), command.input) {
            (Some(file), _) => self.run_file(file, Some(language), inner),
            (None, Stream::Files(files)) => {
                files.iter().for_each(|it| self.run_file(it, Some(language), inner))
            }
            (None, Stream::Text(texts)) => {
                texts.iter().for_each(|it| self.run_text(it, language, inner))
            }
            (None, Stream::Unknown) => {}
        }
    }

    /// Follows a script that stands in the file being read.
    pub(super) fn run_text(&mut self, text: &str, language: Language, command: Command) {
        match language {
            Language::Shell => self.script(text, Dialect::Fragment, command),
            Language::Windows => self.script(text, Dialect::Windows, command),
            _ => self.inline_program(text, language, command),
        }
    }

    /// Puts the file that `word` names in reach and follows it. Without a `language`, the file is
    /// executed directly.
    pub(super) fn run_file(&mut self, word: &str, language: Option<Language>, command: Command) {
        let address = join(command.folder, word);
        let files = match language {
            Some(Language::JavaScript)
                if is_known(&address)
                    && !word.contains('*')
                    && self.checkout_of(&address).is_some() =>
            {
                Vec::from_iter(self.javascript_module(&address))
            }
            Some(Language::Python) if self.is(&address, FileKind::Folder) => {
                self.reach_word(&address, "__main__.py", Role::Runs)
            }
            _ => self.reach_word(command.folder, word, Role::Runs),
        };
        files.iter().for_each(|file| self.follow_file(file, language, command));
    }

    pub(super) fn follow_file(
        &mut self,
        file: &File,
        language: Option<Language>,
        command: Command,
    ) {
        let Some(source) = self.read(file) else { return };
        let language = language.unwrap_or_else(|| language_of_file(&file.path, &source.text));
        let work = (&file.named, language, command.arguments(), command.folder, command.variables);
        if !self.spend(command.variables.size()) || !self.is_new(work) {
            return;
        }
        self.enter(&file.path, command.folder, |walk| {
            walk.place = Place::new(source.clone(), 1);
            let dialect = match language {
                Language::Shell => Dialect::Posix,
                Language::Windows => Dialect::Windows,
                _ => return walk.program_file(file, language, command),
            };
            let (mut variables, budget) = (command.variables.clone(), &walk.files.budget);
            variables.set_arguments(command.arguments(), budget);
            variables.set("0", vec![file.named.clone()], budget);
            variables.set("BASH_SOURCE", vec![file.named.clone()], budget);
            variables.set("PSScriptRoot", vec![parent(&file.named).to_owned()], budget);
            walk.script(&source.text, dialect, Command { variables: &variables, ..command });
        });
    }

    /// Follows a file in the shell that is running.
    pub(super) fn source(&mut self, word: &str, command: Command, shell: &mut Shell) {
        let is_installed =
            word.ends_with("/activate") && !self.is(&join(command.folder, word), FileKind::File);
        if is_installed {
            return;
        }
        for file in self.reach_word(command.folder, word, Role::Runs) {
            let Some(source) = self.read(&file) else { continue };
            self.enter(&file.path, command.folder, |walk| {
                let (budget, outer) = (&walk.files.budget, shell.variables.get("BASH_SOURCE"));
                shell.variables.set("BASH_SOURCE", vec![file.named.clone()], budget);
                walk.place = Place::new(source.clone(), 1);
                let is_windows = language_of(extension(&file.path)) == Some(Language::Windows);
                let dialect = if is_windows { Dialect::Windows } else { Dialect::Posix };
                walk.script_in(&source.text, dialect, shell);
                shell.variables.set("BASH_SOURCE", distinct(outer.unwrap_or_default()), budget);
            });
        }
    }
}

/// The language of the interpreter that a `#!` line or a step's `shell` names.
pub(super) fn language_of_line(line: &str) -> Language {
    let words = Vec::from_iter(line.split_whitespace().take(16).map(str::to_owned));
    let (variables, input) = (&Default::default(), &Stream::Unknown);
    let language = |index| {
        let command = Command { words: &words[index..], folder: "", variables, input };
        let known = INTERPRETERS.iter().find(|it| command.is(it.command).is_some());
        known.map(|it| it.language).or(command.is("uv run").map(|_| Language::Python))
    };
    (0..words.len()).find_map(language).unwrap_or(Language::Other)
}

fn language_of_file(path: &str, text: &str) -> Language {
    match text.strip_prefix("#!") {
        Some(rest) => language_of_line(rest.lines().next().unwrap_or_default()),
        None if text.contains('\0') => Language::Other,
        None => language_of(extension(path)).unwrap_or(Language::Shell),
    }
}
