//! Starting a machine's first process, which runs nothing until the machine is on record.

use std::{
    env,
    ffi::OsString,
    fs::{self, Permissions},
    io,
    os::unix::{fs::PermissionsExt, process::CommandExt},
    process::{Child, Command, Stdio},
};

use lowtide_cloud::LaunchRequest;
use lowtide_model::MachineId;

use super::{folder::Folder, process::ProcessId, script::Script};
use crate::SIGNAL_COMMAND;

/// Tells a machine's processes from strangers when its keeper is gone.
pub const ID_VARIABLE: &str = "LOWTIDE_MACHINE_ID";
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const PASSED_ON: [&str; 4] = ["LANG", "LOGNAME", "TZ", "USER"];

/// A keeper that waits. Dropping it ends the keeper, so a launch that fails halfway leaves nothing.
pub struct WaitingKeeper(Option<Child>);

impl WaitingKeeper {
    pub fn spawn(
        folder: &Folder,
        id: &MachineId,
        request: &LaunchRequest,
        script: &Script,
    ) -> io::Result<(Self, ProcessId)> {
        let mut command = Command::new("/bin/sh");
        command
            .arg(folder.write("keeper.sh", include_str!("keeper.sh"))?)
            .args(&script.interpreter)
            .arg(folder.write("user-data", &script.text)?)
            .current_dir(folder.path())
            .env_clear()
            .envs(PASSED_ON.iter().filter_map(|name| Some((name, env::var_os(name)?))))
            .env("PATH", search_path())
            .env("HOME", folder.work())
            .env(ID_VARIABLE, id.as_str())
            .env("LOWTIDE_MACHINE_ZONE", request.pool.zone.as_str())
            .env("LOWTIDE_MACHINE_TYPE", request.pool.instance_type.as_str())
            .env("LOWTIDE_MACHINE_LIFECYCLE", request.lifecycle.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        if let Some(credential) = &request.launch.credential {
            let signal = folder.write("lowtide-signal", SIGNAL_COMMAND)?;
            fs::set_permissions(signal, Permissions::from_mode(0o700))?;
            let mut path = search_path();
            path.extend([":".as_ref(), folder.path().as_os_str()]);
            command
                .env("PATH", path)
                .env("LOWTIDE_MACHINE_URL", &credential.url)
                .env("LOWTIDE_MACHINE_TOKEN", &credential.token);
        }
        if let Some(script) = &request.launch.shutdown_script {
            let script = folder.write("shutdown", script.expose())?;
            fs::set_permissions(script, Permissions::from_mode(0o700))?;
        }
        detach(&mut command);
        let child = command.spawn()?;
        let pid = child.id().cast_signed();
        let keeper = Self(Some(child));
        Ok((keeper, ProcessId::of(pid)?))
    }

    /// Closes the keeper's input, just as the server's death would. It then looks for its record.
    pub fn release(mut self) {
        self.0 = None;
    }
}

impl Drop for WaitingKeeper {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

fn search_path() -> OsString {
    let Some(mut path) = env::var_os("PATH").filter(|path| !path.is_empty()) else {
        return SYSTEM_PATH.into();
    };
    path.push(format!(":{SYSTEM_PATH}"));
    path
}

/// Gives the child a session of its own, its descendants' orphans, and none of the server's descriptors.
#[expect(unsafe_code, reason = "the standard library has no safe way to do any of the three")]
fn detach(command: &mut Command) {
    let between_fork_and_exec = || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        close_fds::set_fds_cloexec(3, &[]);
        Ok(())
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(between_fork_and_exec) };
}
