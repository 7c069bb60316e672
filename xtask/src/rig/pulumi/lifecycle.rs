//! The life of the Python example.

use anyhow::{Result, ensure};

use super::stack::{FLEET, RULE, Stack, expect_served, expect_text};
use crate::{
    rig::Report,
    support::process::{Run, until},
};

/// What its user data contains. It does not mark it as secret.
const SCRIPT: &str = "http.server";

/// The program declares a fleet with the tag `blue`, and a rule that soon idles.
pub fn run(report: &mut Report, label: &str, stack: &Stack) {
    let mut step =
        |name, step: &dyn Fn() -> Result<()>| report.check(&format!("{label}: {name}"), step);
    step("preview", &|| {
        let shown = stack.pulumi(&["preview", "--diff"])?.read()?;
        ensure!(!shown.contains(SCRIPT), "the preview shows the user data:\n{shown}");
        ensure!(stack.stored()?.is_empty(), "the preview made something");
        expect_text(&shown, &[FLEET, RULE, "to create"])
    });
    step("up", &|| {
        stack.change(&["up"])?;
        ensure!(!stack.state()?.contains(SCRIPT), "the state has the user data in clear");
        ensure!(!stack.state()?.contains(&stack.server.token), "the state has the token");
        expect_served()
    });
    step("an empty second preview", &|| stack.expect_empty_preview());
    step("no drift after the fleet scaled itself", &|| {
        let asleep =
            || Ok(stack.live(FLEET)?.status.fleet.filter(|fleet| fleet.machines.is_empty()));
        until("the fleet to sleep", asleep)?;
        stack.change(&["refresh", "--expect-no-changes"]).map(drop)
    });
    step("update", &|| {
        let before = stack.identity(FLEET)?;
        stack.edit("__main__.py", "blue", "green")?;
        expect_text(&stack.change(&["up"])?, &["~tags", "1 updated"])?;
        let fleet = stack.live(FLEET)?;
        ensure!(
            fleet.id == before.1 && fleet.properties["tags"][0]["value"] == "green",
            "{fleet:?}"
        );
        ensure!(fleet.status.fleet.is_some_and(|fleet| fleet.target == 0), "the update woke it");
        Ok(())
    });
    step("replace", &|| {
        let (urn, before) = stack.identity(FLEET)?;
        stack.change(&["up", "--replace", &urn])?;
        let after = stack.live(FLEET)?.id;
        ensure!(after != before && stack.stored()?.len() == 2, "{:?}", stack.stored()?);
        ensure!(
            stack.live(RULE)?.properties["scaleGroup"]["id"] == after.as_str(),
            "the rule stayed"
        );
        expect_served()
    });
    step("import", &|| {
        let ((urn, fleet), (_, rule)) = (stack.identity(FLEET)?, stack.identity(RULE)?);
        stack.pulumi(&["state", "delete", "--yes", "--target-dependents", &urn])?.read()?;
        for (kind, name, id) in [(FLEET, "web", fleet), (RULE, "sleep", rule)] {
            stack.change(&[
                "import",
                "--generate-code=false",
                "--protect=false",
                kind,
                name,
                id.as_str(),
            ])?;
        }
        ensure!(!stack.state()?.contains(SCRIPT), "the state has the user data in clear");
        stack.change(&["up", "--expect-no-changes"]).map(drop)
    });
    step("refresh after an outside delete, and up", &|| {
        let (_, before) = stack.identity(RULE)?;
        stack.server.call(async |client| client.delete(&before).await)?;
        stack.change(&["refresh"])?;
        ensure!(stack.recorded(RULE)?.is_null(), "the state still has the rule");
        stack.change(&["up"])?;
        ensure!(stack.live(RULE)?.id != before, "the rule was not made again");
        expect_served()
    });
    step("destroy", &|| stack.destroy());
}
