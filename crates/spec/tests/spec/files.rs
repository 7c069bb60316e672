//! Resource files: their layout, their forms, and the places of their faults.

use lowtide_spec::{Diagnostic, Purpose, ResourceFile};
use serde_json::json;

use crate::samples::*;

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let clean = read(WEB).unwrap();
    let resources: serde_json::Map<_, _> = (clean.stack.resources.iter())
        .map(|each| (each.name.clone(), json!({"type": each.token, "properties": each.properties})))
        .collect();
    let as_json = json!({"name": "web", "resources": resources});
    for text in [
        format!("\u{feff}{WEB}"),
        WEB.replace('\n', "\r\n"),
        WEB.replace('\n', "\r"),
        format!("# ünï\n---\n{WEB}---\n"),
        WEB.replace("builtin", "BUILTIN").replace("local", "Local").replace("small", "SMALL"),
        WEB.replace(": 3", ": 3.0").replace("8080", "'8080'").replace("0.05", ".050"),
        as_json.to_string(),
        format!("{as_json:#}").replace("  ", "\t"),
    ] {
        assert_eq!(read(&text).unwrap().lowered, clean.lowered, "{text}");
    }
}

#[test]
fn text_that_looks_like_a_number_keeps_its_digits() {
    let tags = "[{key: 1.10, value: 007}, {key: 1e3, value: 12345678901234567890123}, {key: no, value: True}]";
    let file = read(&format!("{WEB}      tags: {tags}")).unwrap();
    let resolved = file.stack.resolve(|_| None).resources;
    let expected = json!([{"key": "1.10", "value": "007"},
        {"key": "1e3", "value": "12345678901234567890123"}, {"key": "no", "value": "True"}]);
    assert_eq!(resolved[0].properties["tags"], expected);
}

#[test]
fn a_syntax_error_names_an_invisible_cause() {
    assert_file("name:\u{a0}a\nresources: {}", "
        2:10 this is not valid YAML: mapping values are not allowed in this context (line 1 has a no-break space, which is no space to YAML)
    ");
}

#[test]
fn a_nul_does_not_end_a_file_early() {
    assert!(read("resources: {}\n\0name: a").is_err());
}

#[test]
fn json_escapes_are_read() {
    let file = read(r#"{"name":"a\/\u00e9\ud83c\udf0a","resources":{}}"#).unwrap();
    assert_eq!(file.stack.name, "a/é🌊");
}

#[test]
fn every_fault_comes_at_once_with_its_place() {
    let text = "\
name: bad # naïve ✓
variables: {a: 1}
resorces: {}
resources:
  web:
    type: spotinst:aws:Elastigroup
    options: {protect: true}
    properties:
      userData: |
        écho ✓
      region: local
      maxSize: 2
      maxSize: 3
      name: {fn::join: [a, b]}
      instanceTypesSpots: [é, large, hüge]
  check:
    type: spotinst:HealthCheck
    properties:
      resourceId: !Ref web
      check: {prot: 80}
  empty:
";
    let expected = "
        2:1 Pulumi YAML's `variables` is not supported (the keys here are name, runtime, description, plugins, resources)
        3:1 unknown key `resorces` (did you mean `resources`?)
        7:5 Pulumi YAML's `options` is not supported (the keys here are type, properties)
        13:7 duplicate key `maxSize`
        14:14 web.name[\"fn::join\"]: `fn::join` is not supported (Pulumi's built-in functions need Pulumi; write the value itself)
        15:28 web.instanceTypesSpots[0]: the local cloud has no machine type `é` (use `small`, `medium` or `large`)
        15:38 web.instanceTypesSpots[2]: the local cloud has no machine type `hüge` (use `small`, `medium` or `large`)
        19:19 the tag `!Ref` is not supported
        20:15 check.check.prot: unknown property (did you mean `port`?)
        21:3 empty: the resource has no `type`
    ";
    assert_file(text, expected);
    assert_file(&format!("\u{feff}{}", text.replace('\n', "\r\n")), expected);
}

#[test]
fn a_file_that_has_lost_its_resources_is_no_empty_stack() {
    assert_file("", "1:1 the file is empty");
    assert_file("# nothing\n", "1:1 the file is empty");
    assert_file("name: a\n", "1:1 the file has no `resources`");
    assert_file("- a\n", "1:1 expected an object with `resources`");
    assert_file("name: a\nresources:\n", "
        2:1 `resources` must be an object with each resource under its name (for none, write `resources: {}`)
    ");
    assert_file(
        "name: a\nresources: {}\n---\nb: 1\n",
        "4:1 a second document starts here, and a file holds one",
    );
    assert_file("name: a\nresources: {}\n", "");
}

#[test]
fn a_nameless_file_takes_the_default_name_and_says_so() {
    assert_eq!(read("resources: {}").unwrap().stack.name, "test");
    assert_file("resources: {}", "
        1:1 note the file has no `name`, so its stack is `test` (give it that `name` to keep its resources when the file moves)
    ");
}

#[test]
fn another_runtime_is_refused() {
    assert_file(
        "name: a\nruntime: python\nresources: {}",
        "2:1 `runtime` must be `yaml`; run other programs with Pulumi",
    );
    assert_file("name: a\nruntime: {name: yaml}\nresources: {}", "");
}

#[test]
fn aliases_and_merges_share_properties() {
    let text = "\
name: a
resources:
  one: {type: 'spotinst:aws:Elastigroup', properties: &usual {region: local, minSize: 1, maxSize: 2}}
  two: {type: 'spotinst:aws:Elastigroup', properties: {maxSize: 5, <<: *usual}}
";
    let two = &read(text).unwrap().stack.resources[1];
    assert_eq!(two.properties, json!({"region": "local", "minSize": 1, "maxSize": 5}));
}

#[test]
fn a_servers_diagnostic_finds_its_line() {
    let error = |resource, path| Diagnostic::error(path, "taken").in_resource(resource);
    let found = read(WEB).unwrap().locate(vec![
        error("sleep", "https[0].routings[0].sourcePort"),
        error("sleep", "scaleGroup.max"),
        error("web", ""),
        error("elsewhere", "name"),
    ]);
    assert_located(
        &found,
        "
        1:1 elsewhere.name: taken
        9:7 sleep.scaleGroup.max: taken
        15:28 sleep.https[0].routings[0].sourcePort: taken
        16:3 web: taken
    ",
    );
    let excerpt = found[2].excerpt.as_ref().unwrap();
    assert_eq!(&excerpt.text[excerpt.span.clone()], "8080");
}

#[test]
fn no_diagnostic_or_excerpt_shows_a_secret() {
    for properties in [
        "{userData: 'a=hunter2 ${A} ${B:-hunter2} $$ ${', minSize: x}",
        "{userData: 'a=hunter2 ${A} ${B:-hunter2} ${a.name:-hunter2} ${a:-hunter2}', minSize: x}",
        "{userdata: hunter2}",
        "{userData: [hunter2]}",
        "{userData: x, userData: hunter2}",
        "{integrationNomad: {aclToken: hunter2}}",
        "{name: &s hunter2, userData: *s, minSize: x}",
        "{userData: \"hunter2\" x}",
    ] {
        let found =
            findings(&format!("resources:\n  a: {{type: {FLEET}, properties: {properties}}}"));
        assert!(found.iter().any(|each| each.diagnostic.is_error()));
        assert!(!format!("{found:?}").contains("hunter2"), "{found:#?}");
    }
}

#[test]
fn a_simulation_takes_any_region_and_type() {
    let text = WEB.replace("region: local", "region: us-west-2").replace("small", "p3.2xlarge");
    assert!(read(&text).is_err());
    assert_eq!(ResourceFile::read(&text, "test", Purpose::Simulate).unwrap().lowered.len(), 2);
}
