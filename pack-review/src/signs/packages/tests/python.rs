//! The files of pip, uv and Poetry.

use super::{ADDED, check, check_in, hits_of};

pub const UV_LOCK: &str = r#"version = 1

[[package]]
name = "app"
source = { editable = "." }
dependencies = [{ name = "top" }]

[[package]]
name = "left"
version = "1.0.0"
source = { registry = "https://pypi.org/simple" }
sdist = { url = "https://files.pythonhosted.org/p/left-1.0.0.tar.gz", hash = "sha256:sdist" }
wheels = [
    { url = "https://files.pythonhosted.org/p/Left-1.0.0-cp312.whl", hash = "sha256:wheel" },
]

[[package]]
name = "top"
version = "2.0.0"
source = { registry = "https://pypi.org/simple" }

[package.optional-dependencies]
all = [{ name = "left" }]
"#;

pub const POETRY_LOCK: &str = r#"[[package]]
name = "top"
version = "2.0.0"

[package.dependencies]
left = ">=1"

[[package]]
name = "left"
version = "1.0.0"
files = [
    {file = "left-1.0.0.tar.gz", hash = "sha256:sdist"},
    {file = "left-1.0.0-cp312.whl", hash = "sha256:wheel"},
]
"#;

#[test]
fn code_that_python_runs_on_its_own_is_found() {
    for path in ["lib/a.pth", "sitecustomize.py"] {
        check(
            path,
            &[(ADDED, "import a\n", &["H is new"]), ("a\n", "import b\n", &["H has changed"])],
        );
    }
    assert_eq!(hits_of("model.pth", ADDED, "PK\x03\x04\0\0data.pkl"), []);
    assert_eq!(hits_of("model.pth", ADDED, "PK\x03\x04\0\0\nimport os").len(), 1);
    let tree = [("app/__init__.py", "")];
    check_in(&tree, "setup.py", &[(ADDED, "run()", &["H setup.py is new"]), ("a", "b", &[])]);
    check_in(
        &tree,
        "app/setup.py",
        &[(ADDED, "def go(): ...", &[]), (ADDED, "import setuptools", &["H is new"])],
    );
}

#[test]
fn another_build_backend_is_found() {
    let with = |backend: &str| format!("[build-system]\nbuild-backend = '{backend}'\n");
    let hatch = with("hatchling.build");
    check(
        "pyproject.toml",
        &[
            (ADDED, &hatch, &[]),
            (ADDED, &with("other.api"), &["H the build backend other.api"]),
            ("[project]", &with("setuptools.build_meta"), &[]),
            ("[project]", &hatch, &["H hatchling.build"]),
            (&hatch, &with("setuptools.build_meta"), &["H setuptools.build_meta"]),
            (&hatch, "[project]", &[]),
            (&hatch, &format!("{hatch}backend-path = ['.']"), &["H backend-path"]),
        ],
    );
}

#[test]
fn requirements_are_read_as_pip_reads_them() {
    let old = "Left_Pad==1.0 --hash=sha256:a\n";
    let with = |line: &str| format!("{old}{line}\n");
    for path in
        ["requirements.txt", "requirements/dev.in", "dev-requirements.txt", "constraints.txt"]
    {
        check(
            path,
            &[
                (
                    old,
                    "left.pad[x] >= 2 ; python_version < '4'  # why\n-e .\n-r other.txt\n--pre",
                    &[],
                ),
                (
                    old,
                    &with("# --index-url https://x.example \\\nright"),
                    &["N right is a new dependency"],
                ),
                (old, &with("--index-url https://pypi.org/simple/"), &[]),
                (
                    old,
                    &with("--extra-index-url=https://x.example/simple"),
                    &["S x.example/simple (extra-index-url)"],
                ),
                (old, &with("--extra \\\n 'https://x.example'"), &["S x.example"]),
                (old, &with("-ihttps://x.example"), &["S (index-url)"]),
                (old, &with("# a\x0c-f https://x.example"), &["S (find-links)"]),
                (old, &with("-r https://x.example/r.txt"), &["S x.example/r.txt"]),
                (old, &with("../../left"), &["S outside"]),
                (
                    old,
                    "left-pad @ https://x.example/l.whl ; os_name == 'nt'",
                    &["S left-pad now comes from"],
                ),
                (
                    old,
                    "-e git+https://x.example/l@v1#egg=left_pad",
                    &["S left-pad now comes from the git"],
                ),
                (old, &with("https://x.example/l.zip"), &["S A requirement now comes from"]),
                (old, "left-pad==1.0 \\\n --hash=sha256:a \\\n --hash=sha256:b\n", &[]),
                (old, "left-pad==1.0 --hash sha256:b", &["S another hash"]),
                (old, "left-pad==1.0", &["S lost the hash"]),
            ],
        );
    }
    check(
        "pip.conf",
        &[
            ("", "[global]\ntimeout = 5\n; index-url = https://x.example", &[]),
            (
                "",
                "[install]\nextra_index_url:\n\thttps://a.example\n\thttps://b.example",
                &["S a.example", "S b.example"],
            ),
        ],
    );
}

#[test]
fn an_included_file_with_another_name_is_read_with_the_one_that_includes_it() {
    let tree = [
        ("deps/a.cfg", "-r b.cfg\n-r a.cfg"),
        ("deps/b.cfg", "-i https://x.example"),
        ("dev-requirements.txt", "-i https://x.example"),
    ];
    check_in(
        &tree,
        "requirements.txt",
        &[
            ("", "-r deps/a.cfg", &["S x.example"]),
            ("-r deps/a.cfg", "-r deps/b.cfg", &[]),
            ("", "-r dev-requirements.txt\n-c absent.cfg", &[]),
        ],
    );
}

#[test]
fn a_project_is_read_in_the_standard_tables_and_in_those_of_uv_and_poetry() {
    let tree = [
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']"),
        ("libs/core/pyproject.toml", "project.name = 'App_Core'"),
    ];
    let old = "[project]\nname = 'app'\ndependencies = ['left>=1']\n";
    let with = |more: &str| format!("{old}{more}");
    check_in(
        &tree,
        "libs/app/pyproject.toml",
        &[
            (
                old,
                &with(
                    "[dependency-groups]\na = ['Left', 'app[x]', 'app-core', {include-group = 'b'}]",
                ),
                &[],
            ),
            (old, &with("[dependency-groups]\na = ['right']"), &["N right"]),
            (old, &with("optional-dependencies.a = ['right']"), &["N right"]),
            (old, &with("[build-system]\nrequires = ['right']"), &["N right"]),
            (old, &old.replace(">=1", " @ git+https://x.example/l"), &["S git repository"]),
            (old, &old.replace(">=1", " @ {root:uri}/../left"), &[]),
            (old, &with("[tool.uv.sources]\nleft = { path = '../left' }"), &[]),
            (
                old,
                &with("[tool.uv.sources]\nleft = [{ git = 'https://x.example/l' }]"),
                &["S left now comes"],
            ),
            (
                old,
                &with("[tool.uv]\noverride-dependencies = ['left @ https://x.example/l']"),
                &["S left now"],
            ),
            (
                old,
                &with("[[tool.uv.index]]\nurl = 'https://x.example/simple'"),
                &["S x.example/simple"],
            ),
            (old, &with("[[tool.poetry.source]]\nurl = 'https://x.example'"), &["S x.example"]),
            (old, &with("[tool.poetry.dependencies]\npython = '^3'\nleft = '^2'"), &[]),
            (
                old,
                &with("[tool.poetry.group.a.dependencies]\nb = { url = 'https://x.example/b' }"),
                &["N b", "S b"],
            ),
        ],
    );
    check("uv.toml", &[("", "[pip]\nindex-url = 'https://x.example'", &["S x.example"])]);
}

#[test]
fn a_locked_version_may_gain_and_lose_files_but_not_change_them() {
    for (path, old) in [("uv.lock", UV_LOCK), ("poetry.lock", POETRY_LOCK)] {
        let other_wheel = old.replace("cp312", "cp313").replace(":wheel", ":other");
        check(
            path,
            &[
                (old, &old.replace("1.0.0", "1.1.0").replace("sha256:", "sha256:x"), &[]),
                (old, &other_wheel, &[]),
                (old, &old.replace(":wheel", ":other"), &["S left 1.0.0 has another hash"]),
                (
                    old,
                    &other_wheel.replace(".tar.gz", ".zip").replace(":sdist", ":zip"),
                    &["S another hash"],
                ),
                (old, &old.replace(", hash = \"sha256:wheel\"", ""), &["S lost the hash"]),
                (
                    old,
                    &old.replace("left", "right").replace("Left", "Right"),
                    &["N right 1.0.0 is a new package, brought in by top (top → right)."],
                ),
            ],
        );
    }
}

#[test]
fn the_sources_of_python_lock_files_are_compared() {
    let old = UV_LOCK;
    let proxied =
        old.replace("pypi.org", "x.example").replace("files.pythonhosted.org", "x.example");
    check(
        "uv.lock",
        &[
            (
                old,
                &proxied,
                &[
                    "S and 1 other package now come from x.example/simple; this lock file used pypi.org.",
                ],
            ),
            (
                old,
                &old.replace("files.pythonhosted.org/p/Left", "x.example/Left"),
                &["S left 1.0.0 now comes from x.example;"],
            ),
            (old, &old.replace("Left-", "left_evil-"), &["S names another package"]),
            (old, &old.replace("\".\"", "\"../app\""), &["S outside", "N app"]),
        ],
    );
    let old = POETRY_LOCK;
    let from =
        |kind: &str| format!("{old}[package.source]\ntype = '{kind}'\nurl = 'https://x.example'");
    let first = old.replace("files = [", "[metadata.files]\nleft = [");
    check(
        "poetry.lock",
        &[
            (old, &from("legacy"), &["S x.example; the rest of this lock file uses pypi.org."]),
            (old, &from("git"), &["S the git repository"]),
            (&first, old, &[]),
            (&first, &first.replace(":wheel", ":other"), &["S another hash"]),
        ],
    );
}
