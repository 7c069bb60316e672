//! `spotinst:DataIntegration`

use lowtide_model::{Archive, ResourceId};

use crate::diagnostic::excerpt;
use crate::findings::Findings;
use crate::kind::{Definition, IdStyle, Resource, Role};
use crate::lowered::Lowered;
use crate::schema::declare::{choices, properties};

/// Leaves room within S3's 1,024 bytes for the rest of a key.
const MAX_FOLDER: usize = 900;

properties! {
    /// A bucket for the events of the fleets that name it in `logging.export`.
    pub struct DataIntegration {
        /// What tables and events call the integration.
        name: String,
        /// Whether events are written. While it is disabled they are passed over.
        status: IntegrationStatus => default("enabled"),
        /// Where they are written, with the credentials of each fleet's account.
        s3: Bucket => required(),
    }

    /// A place in S3.
    pub struct Bucket {
        /// The bucket, in any region.
        bucket_name: String => required(),
        /// The folder within it.
        subdir: String,
    }

    /// What becomes of a fleet's events besides being kept by the server.
    pub struct Logging {
        /// Where they are copied to.
        export: LogExport,
    }

    /// Where events are copied to.
    pub struct LogExport {
        /// Buckets.
        s3s: Vec<IntegrationRef>,
    }

    /// Names a `spotinst:DataIntegration`.
    pub struct IntegrationRef {
        /// Its id.
        id: String => required().refers(),
    }
}

choices! {
    /// Whether events are written.
    pub enum IntegrationStatus {
        /// They are.
        Enabled = "enabled",
        /// They are not.
        Disabled = "disabled",
    }
}

impl Resource for DataIntegration {
    const TOKEN: &'static str = "spotinst:index/dataIntegration:DataIntegration";
}

impl Definition for DataIntegration {
    const ID_STYLE: IdStyle = IdStyle::Prefixed("di");
    const ROLE: Role = Role::Attachment;

    fn lower(self, _: ResourceId, findings: &mut Findings) -> Lowered {
        let Bucket { bucket_name, subdir } = self.s3.unwrap_or_default();
        let bucket = bucket_name.unwrap_or_default().trim().to_owned();
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let is_name = (3..=63).contains(&bucket.len())
            && bucket.starts_with(is_plain)
            && bucket.chars().all(|c| is_plain(c) || c == '-' || c == '.');
        if !is_name {
            findings
                .error("s3.bucketName", format!("`{}` is not a bucket's name", excerpt(&bucket)));
        }
        let subdir = subdir.unwrap_or_default();
        let folder: Vec<_> =
            subdir.trim().split('/').filter(|it| !it.is_empty()).map(String::from).collect();
        let is_odd =
            |part: &String| matches!(&**part, "." | "..") || part.contains(char::is_control);
        if subdir.len() > MAX_FOLDER || folder.iter().any(is_odd) {
            let message = format!(
                "expected a path of {MAX_FOLDER} bytes at most, with no `.`, `..` or control character"
            );
            findings.error("s3.subdir", message);
        }
        Lowered::Archive(Archive {
            enabled: self.status != Some(IntegrationStatus::Disabled),
            bucket,
            folder,
        })
    }
}
