//! An instance's user data, with a part in front that lets it signal.

use base64::{Engine, engine::general_purpose::STANDARD};
use lowtide_model::{Launch, MachineCredential, UserData};
use sha2::{Digest, Sha256};

use crate::SIGNAL_COMMAND;

/// In base64, as EC2 takes it.
pub(super) fn encoded(launch: &Launch) -> Option<String> {
    let Some(credential) = &launch.credential else {
        return launch.user_data.as_ref().map(|data| STANDARD.encode(data.expose_bytes()));
    };
    let boundary = hex::encode(&Sha256::digest(&credential.token)[..12]);
    let hook = format!(
        "Content-Type: text/cloud-boothook\n\n{}",
        hook(credential, launch.shutdown_script.as_ref())
    );
    let parts = [hook].into_iter().chain(launch.user_data.as_ref().map(part));
    let parts: String = parts.map(|part| format!("--{boundary}\n{part}\n")).collect();
    let head = format!("Content-Type: multipart/mixed; boundary=\"{boundary}\"\nMIME-Version: 1.0");
    Some(STANDARD.encode(format!("{head}\n\n{parts}--{boundary}--\n")))
}

/// cloud-init tells from how a plain part begins what to do with it, as it does for user data with no parts.
fn part(data: &UserData) -> String {
    let begins = |header: &str| {
        data.expose().get(..header.len()).is_some_and(|it| it.eq_ignore_ascii_case(header))
    };
    let kind = match data {
        UserData::Text(text) if begins("Content-Type:") || begins("MIME-Version:") => {
            return text.to_string();
        }
        UserData::Text(text) if text.is_ascii() => {
            return format!("Content-Type: text/plain\n\n{text}");
        }
        UserData::Text(_) => "text/plain; charset=utf-8",
        UserData::Binary(_) => "application/x-gzip",
    };
    format!(
        "Content-Type: {kind}\nContent-Transfer-Encoding: base64\n\n{}",
        STANDARD.encode(data.expose_bytes())
    )
}

/// It runs at every boot, before the user's own part.
fn hook(
    MachineCredential { url, token }: &MachineCredential,
    shutdown_script: Option<&UserData>,
) -> String {
    let url = url.replace('\'', "%27");
    let watch = shutdown_script.map(|script| {
        let script = STANDARD.encode(script.expose_bytes());
        format!(
            "echo {script} | base64 -d >/etc/lowtide/shutdown && chmod 700 /etc/lowtide/shutdown\n\
             set -- /usr/local/bin/lowtide-signal on-shutdown /etc/lowtide/shutdown\n\
             systemd-run --no-block --unit lowtide-shutdown \"$@\" || \
             (setsid \"$@\" </dev/null >>/var/log/lowtide-shutdown.log 2>&1 &)\n"
        )
    });
    format!(
        "#!/bin/sh\n\
         mkdir -p /usr/local/bin /etc/lowtide && chmod 700 /etc/lowtide\n\
         echo \"export LOWTIDE_MACHINE_TOKEN='{token}'\" >/etc/lowtide/machine.env\n\
         cat >>/etc/lowtide/machine.env <<'END'\nexport LOWTIDE_MACHINE_URL='{url}'\nEND\n\
         cat >/usr/local/bin/lowtide-signal <<'END'\n{SIGNAL_COMMAND}END\n\
         chmod 755 /usr/local/bin/lowtide-signal\n{}",
        watch.unwrap_or_default()
    )
}
