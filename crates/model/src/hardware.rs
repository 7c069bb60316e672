//! What a machine type is made of.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Architecture {
    #[default]
    Amd64,
    Arm64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hardware {
    pub architecture: Architecture,
    pub vcpus: u32,
    pub cores: u32,
    pub memory_mib: u64,
    pub gpus: u32,
    /// It runs at full speed only on credits.
    pub burstable: bool,
}
