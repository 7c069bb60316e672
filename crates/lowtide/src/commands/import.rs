//! `lowtide import`

use lowtide_api::{ImportQuery, ImportedGroup};
use serde_json::Value;

use crate::{output, remote::Remote};

#[derive(clap::Args)]
pub struct Args {
    /// The name of the Auto Scaling group
    group: String,
    /// The group's region
    #[arg(long)]
    region: String,
    /// The linked cloud that has it, if there are several
    #[arg(long)]
    cloud: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let Self { group, region, cloud, remote } = self;
        remote.run(async |client| {
            let query = ImportQuery { group: group.clone(), region, cloud };
            let imported = client.import_group(&query).await?;
            if remote.json {
                return output::json(&imported);
            }
            resource_file(&group, &imported).into_iter().try_for_each(output::line)
        })
    }
}

fn resource_file(group: &str, imported: &ImportedGroup) -> Vec<String> {
    let name: String = group
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
        .take(40)
        .collect();
    let name = format!("{}-fleet", name.trim_matches('-')).trim_start_matches('-').to_owned();
    let mut lines: Vec<_> = imported.notes.iter().map(|note| format!("# Note: {note}.")).collect();
    lines.extend([format!("name: {name}"), "resources:".into(), format!("  {name}:")]);
    lines.extend(["    type: spotinst:aws:Elastigroup", "    properties:"].map(String::from));
    lines.extend(
        imported.properties.iter().map(|(key, value)| format!("      {key}: {}", literal(value))),
    );
    lines.extend([
        "  # This shrinks the group as the fleet's machines become healthy.".into(),
        format!("  {name}-takeover:"),
        "    type: lowtide:Options".into(),
        "    properties:".into(),
        format!("      resourceId: ${{{name}.id}}"),
        format!("      takeOverFrom: {}", literal(&group.into())),
    ]);
    lines
}

/// JSON is YAML too, and doubled dollar signs begin no reference.
fn literal(value: &Value) -> String {
    let (text, mut escaped) = (value.to_string(), String::new());
    for (index, c) in text.char_indices() {
        let is_special =
            text[index + c.len_utf8()..].starts_with(['$', '{']) || text[..index].ends_with('$');
        escaped.extend((c == '$' && is_special).then_some(c).into_iter().chain([c]));
    }
    escaped
}

#[cfg(test)]
mod tests {
    use lowtide_model::Attachment;
    use lowtide_spec::{Purpose, ResourceFile, assemble};
    use serde_json::json;

    use super::*;

    #[test]
    fn the_printed_file_reads_back_as_it_was_imported() {
        let (group, awkward) = ("Web: ${prod} #1", "${a} $${e} $b $$c \"d\"");
        let properties = json!({"region": "us-east-1", "imageId": "ami-1", "instanceTypesSpots": ["m5.large"],
            "tags": [{"key": "k", "value": awkward}]});
        let imported = ImportedGroup {
            properties: serde_json::from_value(properties).unwrap(),
            notes: vec!["a".into()],
        };
        let file =
            ResourceFile::read(&resource_file(group, &imported).join("\n"), "test", Purpose::Run)
                .unwrap();
        let fleet =
            assemble(file.lowered.iter().map(|(_, it)| it)).fleets.into_values().next().unwrap();
        assert_eq!(fleet.launch.tags.values["k"], awkward);
        assert_eq!(fleet.attachments, [Attachment::Predecessor(group.into())]);
    }
}
