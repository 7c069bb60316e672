//! The commands that need no server: `validate`, `compat` and `schema`.

use serde_json::{Value, json};

use crate::rig::Rig;

const MANUAL: &str = include_str!("../../../../docs/resource-files.md");

/// The manual's first block of this language.
fn block(language: &str) -> String {
    let manual = MANUAL.replace("\r\n", "\n");
    let (_, rest) = manual.split_once(&format!("```{language}\n")).unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn the_manuals_file_is_valid_and_its_error_looks_as_shown() {
    let rig = Rig::without_server();
    rig.write("shop.yaml", block("yaml"));
    assert_eq!(rig.ok("validate -f shop.yaml").out, "valid: the stack shop has 2 resources\n");

    rig.write("shop.yaml", block("yaml").replace("desiredCapacity: 3", "desiredCapacty: 3"));
    let shown = rig.fails("validate -f shop.yaml").err;
    assert!(shown.starts_with(&block("text")), "{shown}");

    let report = parsed(&rig.fails("validate -f shop.yaml --json").out);
    let first = &report["diagnostics"][0];
    assert_eq!(report["valid"], false);
    assert_eq!(
        json!([first["path"], first["line"], first["column"]]),
        json!(["desiredCapacty", 8, 7])
    );
}

#[test]
fn an_error_far_along_a_line_keeps_its_column_and_the_secrets_beside_it() {
    let rig = Rig::without_server();
    let properties = json!({"region": "local", "userData": "hunter2 ".repeat(99), "zone": 1});
    let resource = json!({"type": "spotinst:aws:Elastigroup", "properties": properties});
    let text = json!({"name": "a", "resources": {"web": resource}}).to_string();
    rig.write("a.json", &text);
    let shown = rig.fails("validate -f a.json").err;
    assert!(shown.contains(&format!("a.json:1:{}", text.find("\"zone").unwrap() + 1)), "{shown}");
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let rig = Rig::without_server();
    rig.write("wide.yaml", b"\xff\xfen\0");
    rig.write("huge.yaml", vec![b'#'; (8 << 20) + 1]);
    for (file, cause) in [
        ("wide", "not saved as UTF-8"),
        ("huge", "larger than 8 MiB"),
        ("none", "cannot read none.yaml"),
    ] {
        assert!(rig.fails(&format!("validate -f {file}.yaml")).err.contains(cause));
    }
}

#[test]
fn compat_lists_properties_for_scripts_and_for_people() {
    let rig = Rig::without_server();
    let rows = parsed(&rig.ok("compat aws:suspension --json").out);
    let first = json!({"token": "spotinst:aws/suspension:Suspension", "path": "groupId",
        "status": "honoured", "reason": "The id of the fleet."});
    assert_eq!((&rows[0], rows.as_array().unwrap().len()), (&first, 2));
    assert!(rig.ok("compat").out.contains("spotinst:gcp:Elastigroup"));
    assert!(rig.fails("compat nothing").err.contains("`nothing`"));
}

#[test]
fn schema_diff_fails_only_on_a_breaking_change() {
    let rig = Rig::without_server();
    let ours = rig.ok("schema --pulumi lowtide").out;
    rig.write("old.json", format!("\u{feff}{ours}"));
    rig.write("reworded.json", ours.replace("For a rule", "For rules"));
    rig.write("renamed.json", ours.replace("timeZone", "zone"));
    rig.write("editor.json", rig.ok("schema").out);
    assert!(rig.ok("schema diff old.json reworded.json").out.starts_with("Documentation only"));
    let breaking = rig.fails("schema diff old.json renamed.json").out;
    assert!(breaking.starts_with("Breaking") && breaking.contains("input timeZone: removed"));
    assert!(
        rig.fails("schema diff old.json editor.json").err.contains("not a Pulumi package schema")
    );
}
