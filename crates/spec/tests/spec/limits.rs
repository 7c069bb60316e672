//! Input past a stated limit is refused, and input up to it is not.

use lowtide_spec::{MAX_DIAGNOSTICS, MAX_FILE_BYTES, MAX_RESOURCES};

use crate::samples::*;

#[track_caller]
fn assert_refused(text: &str, message: &str) {
    let found = read(text).err().expect("the file is accepted");
    assert!(found.iter().any(|each| each.diagnostic.message.contains(message)), "{:?}", found[0]);
}

fn fleets(count: usize, properties: impl Fn(usize) -> String) -> String {
    let fleet = |n| {
        format!("  f{n}: {{type: {FLEET}, properties: {{region: local, {}}}}}\n", properties(n))
    };
    format!("name: many\nresources:\n{}", (0..count).map(fleet).collect::<String>())
}

#[test]
fn size() {
    assert_refused(&"#".repeat(MAX_FILE_BYTES + 1), "larger than 8 MiB");
    assert_refused(
        &fleets(1, |_| format!("tags: [{}]", "{},".repeat(1001))),
        "1000 elements at most",
    );
}

#[test]
fn nesting() {
    assert_refused(&"[".repeat(100_000), "deeper than 32 levels");
    assert_refused(&"- ".repeat(100_000), "deeper than 32 levels");
    let chain: String = (1..99).map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1)).collect();
    assert_refused(&format!("a0: &a0 x\n{chain}"), "deeper than 32 levels");
    assert_refused("a: &a [*a]", "inside the value that it stands for");
}

#[test]
fn alias_expansion() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    assert_refused(
        &format!("a0: &a0 x\n{}", (1..20).map(level).collect::<String>()),
        "aliases expand",
    );
}

#[test]
fn reference_expansion() {
    let doubled = |n: usize| match n.checked_sub(1) {
        Some(before) => {
            format!("description: '{}'", format!("${{f{before}.description}}").repeat(2))
        }
        None => "description: xxxxxxxx".to_owned(),
    };
    assert_refused(&fleets(64, doubled), "references expand to more than 32 MiB");
}

#[test]
fn references_cannot_deepen_a_value_without_end() {
    let wrapped = |n: usize| match n.checked_sub(1) {
        Some(before) => {
            format!("tags: [[[[[[[[[[[[[[[[[[[['${{f{before}.tags}}']]]]]]]]]]]]]]]]]]]]")
        }
        None => "tags: []".to_owned(),
    };
    assert_refused(&fleets(900, wrapped), "is nested deeper than 32 levels");
}

#[test]
fn a_chain_of_references_may_be_as_long_as_a_stack() {
    let chained = |n| match n + 1 {
        MAX_RESOURCES => "minSize: 1".to_owned(),
        next => format!("minSize: '${{f{next}.minSize}}'"),
    };
    assert_eq!(read(&fleets(MAX_RESOURCES, chained)).unwrap().lowered.len(), MAX_RESOURCES);
    assert_refused(&fleets(MAX_RESOURCES + 1, |_| String::new()), "10000 resources at most");
}

#[test]
fn errors_are_not_crowded_out_by_notes() {
    let last_is_bad = |n| if n == MAX_DIAGNOSTICS { "minSize: x" } else { "keyName: x" }.to_owned();
    let found = findings(&fleets(MAX_DIAGNOSTICS + 1, last_is_bad));
    assert_eq!(found.iter().filter(|each| each.diagnostic.is_error()).count(), 1);
    assert_eq!(found.last().unwrap().diagnostic.message, "only 1000 errors and notes are shown");
}
