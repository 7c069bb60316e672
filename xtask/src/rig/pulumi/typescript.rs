//! The TypeScript example, compiled against SDKs that are generated from our schemas.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::tools::{self, Tools};
use crate::support::{process::Run, workspace};

/// Type-checks and compiles the SDKs, the example and its driver. Returns the folder of the last two.
pub fn compile(tools: &Tools, lowtide: &Path) -> Result<PathBuf> {
    let (folder, modules) = (workspace::scratch("pulumi-typescript")?, tools::node_modules()?);
    symlink(&modules, folder.join("node_modules"))?;
    let project = folder.join("project");
    workspace::copy_files(&workspace::path("examples/typescript"), &project)?;
    fs::copy(workspace::path("xtask/rigs/pulumi/inline.ts"), project.join("inline.ts"))?;
    let scope = project.join("node_modules/@pulumi");
    fs::create_dir_all(&scope)?;
    for package in ["spotinst", "harness", "lowtide"] {
        let sdk = tools.generate(lowtide, package, "nodejs", &project.join(package))?;
        symlink(sdk, scope.join(package))?;
    }
    Command::new(modules.join(".bin/tsc")).arg("--project").arg(&project).read()?;
    Ok(project)
}
