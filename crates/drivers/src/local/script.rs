//! Turning user data into a script and the command that runs it.

use lowtide_cloud::{CallError, Outcome};
use lowtide_model::UserData;

const IDLE: &str = "exec sleep 2147483647\n";

pub struct Script {
    /// The program, and perhaps one argument. Naming it ourselves also works on a `noexec` mount.
    pub interpreter: Vec<String>,
    pub text: String,
}

impl Script {
    pub fn new(user_data: Option<&UserData>) -> Outcome<Self> {
        let text = user_data.map_or("", UserData::expose);
        let text = text.trim_start_matches('\u{feff}').trim_start().replace("\r\n", "\n");
        let first_line = text.lines().next().unwrap_or_default();
        if first_line.starts_with("#cloud-config") || first_line.starts_with("Content-Type:") {
            return Err(CallError::rejected(
                "the local cloud runs user data as a script, and this is a cloud-init document",
            ));
        }
        let interpreter = interpreter(&text);
        Ok(Self { interpreter, text: if text.is_empty() { IDLE.into() } else { text } })
    }
}

/// The words of a script's `#!` line, or else the shell.
pub fn interpreter(text: &str) -> Vec<String> {
    let shebang = text.lines().next().and_then(|line| line.strip_prefix("#!")).map(str::trim);
    let command = shebang.filter(|line| !line.is_empty()).unwrap_or("/bin/sh");
    command.splitn(2, [' ', '\t']).map(|word| word.trim().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(text: &str) -> Outcome<Script> {
        Script::new(Some(&UserData::new(text)))
    }

    #[test]
    fn a_script_saved_on_windows_is_the_same_script() {
        let saved = script("\u{feff}\r\n#!/usr/bin/env  bash \r\necho hi\r\n").unwrap();
        assert_eq!(saved.interpreter, ["/usr/bin/env", "bash"]);
        assert_eq!(saved.text, "#!/usr/bin/env  bash \necho hi\n");
    }

    #[test]
    fn the_shell_runs_what_names_no_interpreter() {
        for text in ["echo hi", "#!\necho hi", "# a comment"] {
            assert_eq!(script(text).unwrap().interpreter, ["/bin/sh"]);
        }
    }

    #[test]
    fn blank_user_data_idles() {
        assert_eq!(script(" \r\n").unwrap().text, IDLE);
    }

    #[test]
    fn cloud_init_documents_are_not_run_as_shell() {
        assert!(script("#cloud-config\nruncmd:\n  - reboot").is_err());
        assert!(script("Content-Type: multipart/mixed; boundary=x").is_err());
    }
}
