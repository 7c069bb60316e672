//! The resource that a call is about.

use lowtide_spec::Kind;
use tonic::Status;

use super::Result;

#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub urn: &'a str,
    pub kind: &'static Kind,
    /// Its name in the program.
    name: &'a str,
}

impl<'a> Target<'a> {
    /// Its name as the server takes names: printable, and this many characters at most.
    pub fn short_name(&self, length: usize) -> String {
        self.name.chars().filter(|c| !c.is_control()).take(length).collect()
    }

    /// Reads `urn:pulumi:STACK::PROJECT::PARENT$TYPE::NAME`.
    pub fn of(urn: &'a str) -> Result<Self> {
        let mut parts = urn.splitn(4, "::").skip(2);
        let (Some(types), Some(name)) = (parts.next(), parts.next()) else {
            return Err(Status::invalid_argument(format!("{urn:?} is not a URN")));
        };
        let kind = Kind::find(types.rsplit('$').next().unwrap_or(types));
        Ok(Self {
            urn,
            kind: kind.map_err(|error| Status::invalid_argument(error.to_string()))?,
            name,
        })
    }
}
