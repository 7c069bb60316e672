//! Putting the plugins in a folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use lowtide_spec::Package;

use crate::{SetupError, plugin::executable_name};

/// Puts `binary` in `folder` under the name of each package's plugin, and returns those paths.
///
/// They are one copy. A symbolic link would break when the binary moves, and Pulumi would then
/// look for the vendor's plugin. Each appears whole or not at all, and a running one is not disturbed.
pub fn install(binary: &Path, folder: &Path) -> Result<Vec<PathBuf>, SetupError> {
    fs::create_dir_all(folder).map_err(SetupError::io("create", folder))?;
    let staging = tempfile::tempdir_in(folder).map_err(SetupError::io("write to", folder))?;
    let copy = staging.path().join("lowtide");
    fs::copy(binary, &copy).map_err(SetupError::io("copy", binary))?;
    let place = |package| {
        let name = executable_name(package);
        let (staged, plugin) = (staging.path().join(&name), folder.join(&name));
        fs::hard_link(&copy, &staged)
            .or_else(|_| fs::copy(&copy, &staged).map(drop))
            .and_then(|()| fs::rename(&staged, &plugin))
            .map_err(SetupError::io("write", &plugin))?;
        Ok(plugin)
    };
    Package::all().iter().map(place).collect()
}
