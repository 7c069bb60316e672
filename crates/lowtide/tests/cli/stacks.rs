//! Which stack a file is, and how long its apply waits.

use std::fs::{self, File};

use lowtide_api::RollState;

use crate::{
    rig::{Rig, assert_has, expect},
    site::Site,
};

fn nameless(fleet: &str) -> String {
    format!(
        "resources:\n  {fleet}:\n    type: spotinst:aws:Elastigroup\n    \
         properties: {{region: local, maxSize: 1, desiredCapacity: 0, instanceTypesSpots: [small]}}\n"
    )
}

#[test]
fn files_with_no_name_never_touch_each_others_resources() {
    let rig = Rig::start();
    for (folder, fleet) in [("a", "shop"), ("b", "blog"), ("moved", "shop")] {
        fs::create_dir(rig.path(folder)).unwrap();
        rig.write(&format!("{folder}/fleet.yaml"), nameless(fleet));
    }
    rig.ok("apply -f a/fleet.yaml --yes");
    let shop = rig.resource("shop");
    rig.ok("apply -f b/fleet.yaml --yes");
    rig.ok("destroy -f b/fleet.yaml --yes");
    assert_has(&rig.ok("apply -f b/../a/fleet.yaml --yes").err, &["No changes."]);

    let name = format!("name: {}", shop.stack.unwrap());
    assert_has(&rig.fails("apply -f moved/fleet.yaml --yes").err, &[&name]);
    assert_has(&rig.fails("destroy -f moved/fleet.yaml --yes").err, &[&name]);
    rig.write("moved/fleet.yaml", format!("{name}\n{}", nameless("shop")));
    assert_has(&rig.ok("apply -f moved/fleet.yaml --yes").err, &["No changes."]);

    let piped = || File::open(rig.path("b/fleet.yaml")).unwrap();
    assert_has(&expect(false, rig.command("apply -f - --yes").stdin(piped())).err, &["--stack"]);
    expect(true, rig.command("apply -f - --yes --stack blog").stdin(piped()));
    assert_eq!(rig.resource("shop").id, shop.id);
}

fn with(site: &Site, properties: &str) -> String {
    site.to_string().replace("      maxSize:", &format!("      {properties}\n      maxSize:"))
}

#[test]
fn apply_waits_for_the_capacity_that_is_asked_for_and_no_longer_than_is_asked() {
    let rig = Rig::start();
    let site = Site { grace_seconds: 600, ..Site::new(&rig) };
    let only_the_first = format!("mkdir ../../first || exec sleep 600; {}", site.script);
    let site = Site { script: only_the_first, ..site };
    rig.apply(with(&site, "waitForCapacity: 1"));
    assert_eq!(rig.fleet().serving, 1);

    rig.write("site.yaml", with(&site, "waitForCapacity: 2\n      waitForCapacityTimeout: 1"));
    let failure = rig.fails("apply -f site.yaml --yes --timeout 2m").err;
    assert_has(&failure, &["`waitForCapacityTimeout`", "site/web: 1 of 3 serving"]);
}

#[test]
fn apply_waits_for_the_share_of_a_roll_that_is_asked_for() {
    let rig = Rig::start();
    let site = Site { grace_seconds: 600, ..Site::new(&rig) };
    rig.apply(&site);
    let only_the_first = format!("mkdir ../../first || exec sleep 600; {}", site.script);
    let text = Site { script: only_the_first, ..site }.to_string();
    rig.apply(text.replace("Percentage: 33", "Percentage: 33, waitForRollPercentage: 25"));
    let roll = rig.fleet().roll.unwrap();
    assert_eq!(roll.state, RollState::Rolling);
    assert!(roll.replaced >= 1);
}
