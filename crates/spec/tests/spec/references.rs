//! `${name.property}`

use lowtide_spec::{Declaration, Resolution, Stack, UNKNOWN};
use serde_json::{Value, json};

use crate::samples::*;

/// A stack of local fleets, resolved with each one's name for its id.
fn resolve(fleets: &[(&str, Value)]) -> Resolution {
    let declare = |(name, extra): &(&str, Value)| Declaration {
        name: (*name).into(),
        token: FLEET.into(),
        properties: local(extra.clone()),
    };
    let stack = Stack { name: "test".into(), resources: fleets.iter().map(declare).collect() };
    stack.resolve(|resource| Some(format!("sig-{}", resource.name)))
}

#[test]
fn a_resource_comes_after_those_it_names_and_gets_their_values() {
    let stack = read(WEB).unwrap().stack;
    let sent: Stack = serde_json::from_value(serde_json::to_value(&stack).unwrap()).unwrap();
    let [web, sleep] = &sent.resolve(|each| Some(format!("id-{}", each.name))).resources[..] else {
        panic!("two resources were declared")
    };
    assert_eq!(web.properties["name"], "web");
    assert_eq!(sleep.properties["scaleGroup"], json!({"id": "id-web", "desired": 3}));
    assert_eq!(sleep.depends_on, ["web"]);

    let preview = stack.resolve(|_| None);
    assert!(preview.is_valid());
    assert_eq!(preview.resources[1].properties["scaleGroup"]["id"], UNKNOWN);
}

#[test]
fn a_whole_reference_keeps_its_type_and_a_part_becomes_text() {
    let name = r#"${["a.b"].id}/${["a.b"].onDemandTypes[1]}/${["a.b"].drainingTimeout}"#;
    let resolved = resolve(&[
        ("c", json!({"name": name, "onDemandTypes": r#"${["a.b"].onDemandTypes}"#})),
        ("a.b", json!({"onDemandTypes": ["small", "large"]})),
    ]);
    assert_diagnostics(&resolved.diagnostics, "");
    assert_eq!(resolved.resources[1].properties["name"], "sig-a.b/large/120");
    assert_eq!(resolved.resources[1].properties["onDemandTypes"], json!(["small", "large"]));
}

#[test]
fn dollars_are_escaped_once() {
    for (written, meant) in [
        ("$HOME $(date) $1 5$", "$HOME $(date) $1 5$"),
        ("$${HOME} $$HOME $$(date)", "${HOME} $HOME $(date)"),
        ("$$${a.id} $$$$ $$$${X}", "$sig-a $$ $${X}"),
        ("echo $$ > pid", "echo $$ > pid"),
        ("${a.name}", "${a.id}"),
    ] {
        let resolved =
            resolve(&[("a", json!({"name": "$${a.id}"})), ("b", json!({"userData": written}))]);
        assert!(resolved.is_valid(), "{:?}", resolved.diagnostics);
        assert_eq!(resolved.resources[1].properties["userData"], meant);
    }
}

#[test]
fn a_shell_variable_is_told_how_to_escape() {
    assert_file(&WEB.replace("\"$${PORT}\"", "${PORT} ${DIR:-/srv} $$"), "
        24:42 web.userData: no resource is named `PORT` (if a shell is to read this, write `$${PORT}`)
        24:50 web.userData: no resource is named `DIR` (if a shell is to read this, write `$${DIR…}`)
        24:63 note web.userData: `$$` is kept here, but Pulumi would read it as `$` (`$$$$` means `$$` to both)
    ");
}

#[test]
fn a_bad_reference_is_one_error() {
    let faulty = json!({
        "autoHealing": "${wbe.autoHealing}", "drainingTimeout": "${web.drainingTimout}",
        "instanceTypesOndemand": "${web", "maxSize": "${web.maxSize}", "minSize": "${web}",
        "name": "${web.userData}", "userData": "run ${web.onDemandTypes}",
    });
    let resolved =
        resolve(&[("web", json!({"userData": "x", "onDemandTypes": []})), ("b", faulty)]);
    assert_diagnostics(
        &resolved.diagnostics,
        "
        b.autoHealing: no resource is named `wbe` (did you mean `web`?)
        b.drainingTimeout: `web` has no property `drainingTimout` (did you mean `drainingTimeout`?)
        b.instanceTypesOndemand: a `${` is never closed (for the text itself, write `$${`)
        b.maxSize: `${web.maxSize}` has no value: `web` does not set it
        b.minSize: `${web}` names a resource but none of its properties (did you mean `${web.id}`?)
        b.name: `${web.userData}` is secret, and this property is shown openly
        b.userData: `${web.onDemandTypes}` cannot be part of a text
    ",
    );
}

#[test]
fn a_cycle_is_reported_where_it_closes() {
    let names = |other: &str| json!({"name": format!("${{{other}.name}}")});
    let resolved =
        resolve(&[("a", names("b")), ("b", names("c")), ("c", names("a")), ("d", names("d"))]);
    assert_diagnostics(
        &resolved.diagnostics,
        "
        c.name: `${a.name}` makes a cycle: `a` needs this resource
        d.name: `${d.name}` makes a cycle: `d` needs this resource
    ",
    );
}

#[test]
fn a_stack_from_the_api_needs_distinct_names() {
    let resolved = resolve(&[("a", json!({})), ("a", json!({}))]);
    assert_diagnostics(&resolved.diagnostics, "a: another resource has the same name");
}
