//! Pointing a project at the plugins.

use std::{fs, path::PathBuf};

use lowtide_pulumi::Project;
use tempfile::TempDir;

const HEAD: &str = "# The shop\nname: shop\nruntime: yaml\n";

struct Folder {
    root: TempDir,
    binary: PathBuf,
    project: Project,
}

fn folder(text: &str) -> Folder {
    let root = TempDir::new().unwrap();
    let (binary, inner) = (root.path().join("lowtide"), root.path().join("src"));
    fs::write(&binary, "one build").unwrap();
    fs::write(root.path().join("Pulumi.yaml"), text).unwrap();
    fs::create_dir(&inner).unwrap();
    Folder { project: Project::find(&inner).unwrap(), root, binary }
}

impl Folder {
    fn link(&self) -> Result<String, String> {
        self.project.link(&self.binary, None).map_err(|error| error.to_string())?;
        self.project.check(&self.binary).unwrap();
        Ok(self.text())
    }

    fn text(&self) -> String {
        fs::read_to_string(self.project.file()).unwrap()
    }

    fn fault(&self) -> String {
        self.project.check(&self.binary).unwrap_err().to_string()
    }
}

#[test]
fn linking_adds_lines_and_changes_none() {
    let tails = [
        "",
        "description: no newline at the end",
        "description: |\n  a newline here would change it",
        "...\n",
        "plugins:\n",
        "plugins: # ours\n    analyzers:\n    - name: a\n      path: b\nmain: src\n",
        "plugins:\n  providers:\nmain: src\n",
        "plugins:\n  providers:\n  - name: aws\n    path: bin\n",
        "plugins:\n    providers:\n        -   {name: harness, path: ./.lowtide/plugins/}\n",
    ];
    for tail in tails {
        let plain = format!("{HEAD}{tail}");
        for text in [format!("\u{feff}{}", plain.replace('\n', "\r\n")), plain] {
            let folder = folder(&text);
            assert!(folder.fault().contains("no plugin is named for spotinst"));
            let linked = folder.link().unwrap_or_else(|error| panic!("{text:?}: {error}"));
            let mut lines = linked.lines();
            assert!(text.lines().all(|old| lines.any(|new| new == old)), "{linked}");
            assert_eq!(
                text.contains('\r'),
                linked.matches('\r').count() == linked.matches('\n').count()
            );
            assert_eq!(folder.link().unwrap(), linked);
        }
    }
}

#[test]
fn a_file_that_cannot_be_linked_is_left_alone_and_the_cause_is_named() {
    let entry =
        |fields| format!("{HEAD}plugins:\n  providers:\n    - {{name: spotinst, {fields}}}\n");
    for (text, cause) in [
        (
            entry("path: .lowtide/plugins, version: 3.79.0"),
            "line 6: the entry for spotinst has a `version`",
        ),
        (entry("path: vendor"), "line 6: spotinst already has a plugin, in `vendor`"),
        (r#"{"name": "shop", "runtime": "yaml"}"#.into(), "add this by hand"),
        (format!("{HEAD}plugins: {{providers: []}}\n"), "add this by hand"),
        (format!("{HEAD}main: [\n"), "line 5"),
    ] {
        let folder = folder(&text);
        let error = folder.link().unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!(folder.text(), text);
    }
}

#[test]
fn the_check_finds_a_plugin_that_is_stale_or_missing() {
    let folder = folder(HEAD);
    folder.link().unwrap();
    fs::write(&folder.binary, "another build").unwrap();
    assert!(folder.fault().contains("pulumi-resource-spotinst is not this build"));
    folder.link().unwrap();
    let plugins = folder.root.path().join(".lowtide/plugins");
    assert_eq!(fs::read_dir(&plugins).unwrap().count(), 3);
    fs::remove_file(plugins.join("pulumi-resource-harness")).unwrap();
    assert!(folder.fault().contains("pulumi-resource-harness"));
}
