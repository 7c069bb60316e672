//! What people get wrong, and what goes wrong by itself.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

use anyhow::{Result, ensure};

use super::stack::{FLEET, Site, Stack, expect_text};
use crate::{
    rig::Report,
    support::{
        process::{Run, until},
        server::Server,
        workspace,
    },
};

const PROGRAM: &str = "\
name: faults
runtime: yaml
resources:
  web:
    type: spotinst:aws:Elastigroup
    properties:
      region: local
      desiredCapacity: 1
      instanceTypesOndemand: small
      instanceTypesSpots: [small]
      drainingTimeout: 0
      description: plain-words
      userData: exec sleep 600
";

const UP: [&str; 3] = ["up", "--yes", "--skip-preview"];

pub fn run(site: &Site, report: &mut Report) -> Result<()> {
    let stack = Stack::new(site, "faults", PROGRAM)?;
    report.check("a server that is down is one message at preview", || {
        let closed = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let shown = stack.pulumi(&["preview"])?.env("LOWTIDE_URL", closed).read_failure()?;
        expect_once(&shown, "cannot reach the lowtide server")
    });
    report.check("a wrong token is one message at preview", || {
        let shown = stack.pulumi(&["preview"])?.env("LOWTIDE_TOKEN", "lt_wrong").read_failure()?;
        expect_once(&shown, "refused the token")
    });
    report.check("a refused property is one message at preview", || {
        stack.write(&format!("{PROGRAM}      integrationRancher: {{masterHost: a, accessKey: hush, secretKey: hush}}\n"))?;
        let shown = stack.pulumi(&["preview"])?.read_failure()?;
        ensure!(!shown.contains("hush"), "a key is shown:\n{shown}");
        expect_once(&shown, "integrationRancher")
    });
    report.check("a fleet that does not come up keeps its id, and the next up mends it", || {
        stack.write(&PROGRAM.replace("exec sleep 600", "exit 1"))?;
        stack.pulumi(&UP)?.read_failure()?;
        let before = stack.identity(FLEET)?;
        ensure!(stack.recorded(FLEET)?["initErrors"].is_array(), "it is recorded as sound");
        stack.write(PROGRAM)?;
        stack.change(&["up"])?;
        ensure!(
            stack.identity(FLEET)? == before && stack.stored()?.len() == 1,
            "it was made again"
        );
        Ok(())
    });
    report.check("a halted roll does not pass as done after a refresh", || {
        let roll =
            "      updatePolicy: {shouldRoll: true, rollConfig: {batchSizePercentage: 100}}\n";
        stack.write(&(PROGRAM.replace("exec sleep 600", "exit 1") + roll))?;
        expect_text(&stack.pulumi(&UP)?.read_failure()?, &["halted"])?;
        stack.change(&["refresh"])?;
        expect_text(&stack.pulumi(&UP)?.read_failure()?, &["earlier launch settings"])?;
        stack.write(PROGRAM)?;
        stack.change(&["up"]).map(drop)
    });
    report.check("a value that becomes secret leaves the state", || {
        stack.edit("Pulumi.yaml", "plain-words", "{fn::secret: plain-words}")?;
        stack.change(&["up"])?;
        stack.change(&["refresh", "--expect-no-changes"])?;
        ensure!(!stack.state()?.contains("plain-words"), "{}", stack.state()?);
        Ok(())
    });
    report.check("another server's ids are an error, and the state stays", || {
        let other = Server::start(&site.lowtide, &workspace::scratch("pulumi/other")?, &[])?;
        let before = stack.identity(FLEET)?;
        for command in
            [&["preview"][..], &["refresh", "--yes", "--skip-preview"], &["destroy", "--yes"]]
        {
            let shown = stack.pulumi(command)?.envs(other.variables()).read_failure()?;
            expect_text(&shown, &["never issued the id", "pulumi state delete"])?;
        }
        ensure!(stack.identity(FLEET)? == before, "the state has changed");
        stack.destroy()
    });
    report.check("a run that is killed while it creates leaves nothing behind", || {
        stack.write(&PROGRAM.replace("exec sleep 600", "exit 1"))?;
        let mut killed = stack.pulumi(&UP)?.background(&stack.folder.join("killed.log"))?;
        let made = until("the fleet", || Ok(stack.stored()?.pop()))?;
        killed.0.kill()?;
        stack.pulumi(&["cancel", "--yes"])?.read()?;
        ensure!(stack.recorded(FLEET)?.is_null(), "it was killed too late");
        stack.pulumi(&UP)?.read_failure()?;
        ensure!(stack.identity(FLEET)?.1 == made.id, "{:?}", stack.stored()?);
        stack.destroy()
    });
    report.check("the stack's settings name the server, and its token stays secret", || {
        stack.write(PROGRAM)?;
        for (key, value) in
            [("spotinst:endpoint", &stack.server.url), ("spotinst:token", &stack.server.token)]
        {
            stack.pulumi(&["config", "set", "--plaintext", key, value])?.read()?;
        }
        let shown =
            stack.pulumi(&UP)?.env_remove("LOWTIDE_URL").env_remove("LOWTIDE_TOKEN").read()?;
        ensure!(!(shown + &stack.state()?).contains(&stack.server.token), "the token is in clear");
        Ok(())
    });
    report.check("a vendor's token is passed over, and a new token replaces nothing", || {
        let before = stack.identity(FLEET)?;
        stack.pulumi(&["config", "set", "--secret", "spotinst:token", "vendor-key"])?.read()?;
        expect_once(&stack.change(&["up"])?, "sent nowhere: spotinst:token")?;
        ensure!(stack.identity(FLEET)? == before, "the fleet was replaced");
        stack.destroy()
    });
    report.check("a linked project never runs the vendor's plugin", || {
        let cached = stack.folder.join(".home/plugins/resource-spotinst-v3.138.3");
        let (decoy, trace) = (cached.join("pulumi-resource-spotinst"), cached.join("ran"));
        fs::create_dir_all(&cached)?;
        fs::write(&decoy, format!("#!/bin/sh\ntouch '{}'\n", trace.display()))?;
        fs::set_permissions(decoy, fs::Permissions::from_mode(0o755))?;
        stack.pulumi(&["preview"])?.read()?;
        let plugins = stack.folder.join(".lowtide/plugins");
        fs::remove_file(plugins.join("pulumi-resource-spotinst"))?;
        stack.pulumi(&["preview"])?.read_failure()?;
        fs::remove_dir_all(plugins)?;
        expect_text(&stack.pulumi(&["preview"])?.read_failure()?, &[".lowtide/plugins"])?;
        ensure!(!trace.exists(), "it ran");
        let shown = stack.server.cli(&["pulumi", "check"]).arg(&stack.folder).read_failure()?;
        expect_text(&shown, &["run `lowtide pulumi link`"])
    });
    Ok(())
}

fn expect_once(output: &str, message: &str) -> Result<()> {
    // The lines before these are progress, which repeats them.
    let (_, diagnostics) = output.split_once("Diagnostics:").unwrap_or_default();
    ensure!(diagnostics.matches(message).count() == 1, "expected `{message}` once in:\n{output}");
    Ok(())
}
