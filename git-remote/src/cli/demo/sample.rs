//! The repository that the demo starts from, unless it is given one.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const SAMPLE: &[(&str, &str)] = &[
    ("README.md", "# app\n\nA sample repository.\n"),
    ("src/main.py", "print(\"hello\")\n"),
    (
        ".github/workflows/ci.yml",
        "name: CI\non: push\npermissions:\n  contents: read\njobs:\n  test:\n    runs-on: ubuntu-latest\n    \
         steps:\n      - uses: actions/checkout@v4\n      - run: python src/main.py\n",
    ),
    ("scripts/preview.sh", "#!/bin/sh\necho 'Publishing a preview of this branch'\n"),
    (
        ".github/workflows/preview.yml",
        "name: Preview\non: push\npermissions:\n  contents: read\njobs:\n  publish:\n    runs-on: ubuntu-latest\n    \
         steps:\n      - uses: actions/checkout@v4\n      - run: sh scripts/preview.sh\n        env:\n          \
         DEPLOY_KEY: ${{ secrets.DEPLOY_KEY }}\n",
    ),
];

/// Makes the repository in the new folder `path`.
pub(super) fn create(path: &Path) -> Result<PathBuf> {
    for (name, content) in SAMPLE {
        let file = path.join(name);
        file.parent().map(fs::create_dir_all).transpose()?;
        fs::write(file, content)?;
    }
    for arguments in [
        &["init", "--initial-branch=main"][..],
        &["add", "."],
        &["commit", "--message=Start the app"],
    ] {
        let output = Command::new("git")
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .args(["-c", "user.name=maintainer", "-c", "user.email=maintainer@example.com"])
            .args(arguments)
            .current_dir(path)
            .output()
            .context("cannot run git, which the demo needs on PATH")?;
        ensure!(
            output.status.success(),
            "cannot make the sample repository: {}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    Ok(path.to_owned())
}
