//! Names that must not be mixed up. All are cheap to clone.

use std::{borrow::Borrow, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(#[schemars(with = "String")] SmolStr);

        impl $name {
            pub fn new(name: impl AsRef<str>) -> Self {
                Self(SmolStr::new(name))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self::new(name)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

names! {
    /// A stored resource: a fleet, a rule, a health check.
    ResourceId,
    /// One database's identity. Only machines that carry it are ever terminated.
    InstallationId,
    /// A place in a fleet, named before its machine exists. It is the launch's idempotency token and a tag on the machine.
    MemberId,
    /// A machine, as its cloud names it.
    MachineId,
    /// An account and region that is listed as one, such as `local`.
    CloudName,
    /// An availability zone.
    Zone,
    /// A machine size, as its cloud names it.
    InstanceType,
    /// A place in a stateful fleet, which owns disks and an address and outlives its machines.
    SeatId,
    /// A disk, a snapshot, an image or an interface, as its cloud names it.
    AssetId,
}

impl CloudName {
    /// The cloud whose machines are processes on the server's host.
    pub const LOCAL: Self = Self(SmolStr::new_static("local"));
}
