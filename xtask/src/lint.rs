//! `cargo xtask lint`: linters and type checkers for the Python, TypeScript and Go in the checkout.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::{
    rig::{
        Report,
        pulumi::{
            tools::{self, RELEASES, TYPESCRIPT, Tools},
            typescript,
        },
    },
    support::{node, process::Run, python, workspace},
};

/// It has its own environment and settings, which `cargo xtask rig-aws --lint` uses.
const AWS_RIG: &str = ":(exclude)xtask/rigs/aws";

pub fn run() -> Result<()> {
    workspace::build(&["--package", "lowtide"])?;
    let python = python::environment("python-lint", &["ruff==0.17.5", "mypy==2.4.1"])?;
    let node =
        node::modules("eslint", &["eslint@10.17.0", "typescript-eslint@8.79.0", TYPESCRIPT])?;
    let (tools, mut report) = (Tools::install()?, Report::default());
    let at_root = |program| {
        let mut command = Command::new(program);
        command.current_dir(workspace::path(""));
        command
    };
    let tracked = |pattern| -> Result<Vec<String>> {
        let listed = at_root("git".into()).args(["ls-files", pattern, AWS_RIG]).read()?;
        Ok(listed.lines().map(str::to_owned).collect())
    };
    report.check("ruff", || {
        let ruff = |arguments| {
            at_root(python.join("ruff"))
                .args(arguments)
                .arg("--no-cache")
                .args(tracked("*.py")?)
                .read()
        };
        ruff(&["check"][..]).and(ruff(&["format", "--check"])).map(drop)
    });
    report.check("mypy", || {
        let [.., newest] = RELEASES;
        let mut mypy = at_root(python.join("mypy"));
        mypy.args(["--strict", "--python-executable"])
            .arg(tools::python_sdks(newest)?.join("python"));
        mypy.arg("--cache-dir")
            .arg(workspace::target("mypy")?)
            .args(tracked("*.py")?)
            .read()
            .map(drop)
    });
    report.check("the AWS rig", crate::rig::aws::lint);
    report.check("eslint", || {
        let mut eslint = at_root(node.join(".bin/eslint"));
        eslint.env("NODE_PATH", &node).args(["--config", "xtask/eslint.config.cjs"]);
        eslint.args(tracked("*.ts")?).arg("crates/proxy/src/page/page.js").read().map(drop)
    });
    report.check("tsc", || {
        typescript::compile(&tools, &workspace::target("debug/lowtide")?).map(drop)
    });
    report.check("gofmt", || {
        let changes = at_root("gofmt".into()).arg("-d").args(tracked("*.go")?).read()?;
        ensure!(changes.is_empty(), "{changes}");
        Ok(())
    });
    report.finish()
}
