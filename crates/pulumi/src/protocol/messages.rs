//! The messages of `pulumirpc` that the provider uses, each with only the fields that it uses.

use std::collections::BTreeMap;

use prost::Enumeration;
use prost_types::{Any, Struct};

/// Declares messages as `field: Type = (encoding) tag`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident {
        $($field:ident: $ty:ty = ($($encoding:tt)*) $tag:literal,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {
            $(#[prost($($encoding)*, tag = $tag)] pub $field: $ty,)*
        }
    )*};
}

messages! {
    /// Also `PluginAttach`.
    HandshakeRequest {
        engine_address: String = (string) "1",
    }
    HandshakeResponse {
        accept_secrets: bool = (bool) "1",
        accept_resources: bool = (bool) "2",
        supports_autonaming_configuration: bool = (bool) "4",
    }
    PluginInfo {
        version: String = (string) "1",
    }
    GetSchemaResponse {
        schema: String = (string) "1",
    }
    ConfigureRequest {
        args: Option<Struct> = (message, optional) "2",
    }
    ConfigureResponse {
        accept_secrets: bool = (bool) "1",
        supports_preview: bool = (bool) "2",
        accept_resources: bool = (bool) "3",
        supports_autonaming_configuration: bool = (bool) "5",
    }
    InvokeRequest {
        tok: String = (string) "1",
        args: Option<Struct> = (message, optional) "2",
    }
    InvokeResponse {
        result: Option<Struct> = (message, optional) "1",
        failures: Vec<CheckFailure> = (message, repeated) "2",
    }
    CheckRequest {
        urn: String = (string) "1",
        olds: Option<Struct> = (message, optional) "2",
        news: Option<Struct> = (message, optional) "3",
        random_seed: Vec<u8> = (bytes = "vec") "5",
        autonaming: Option<Autonaming> = (message, optional) "8",
    }
    Autonaming {
        proposed_name: String = (string) "1",
        mode: i32 = (enumeration = "AutonamingMode") "2",
    }
    CheckResponse {
        inputs: Option<Struct> = (message, optional) "1",
        failures: Vec<CheckFailure> = (message, repeated) "2",
    }
    CheckFailure {
        property: String = (string) "1",
        reason: String = (string) "2",
    }
    DiffRequest {
        id: String = (string) "1",
        urn: String = (string) "2",
        old_outputs: Option<Struct> = (message, optional) "3",
        news: Option<Struct> = (message, optional) "4",
        ignore_changes: Vec<String> = (string, repeated) "5",
        old_inputs: Option<Struct> = (message, optional) "6",
    }
    DiffResponse {
        replaces: Vec<String> = (string, repeated) "1",
        delete_before_replace: bool = (bool) "3",
        changes: i32 = (enumeration = "Changes") "4",
        diffs: Vec<String> = (string, repeated) "5",
        detailed_diff: BTreeMap<String, PropertyDiff> = (btree_map = "string, message") "6",
        has_detailed_diff: bool = (bool) "7",
    }
    PropertyDiff {
        kind: i32 = (enumeration = "DiffKind") "1",
        input_diff: bool = (bool) "2",
    }
    CreateRequest {
        urn: String = (string) "1",
        inputs: Option<Struct> = (message, optional) "2",
        timeout: f64 = (double) "3",
        preview: bool = (bool) "4",
    }
    CreateResponse {
        id: String = (string) "1",
        outputs: Option<Struct> = (message, optional) "2",
    }
    ReadRequest {
        id: String = (string) "1",
        urn: String = (string) "2",
        outputs: Option<Struct> = (message, optional) "3",
        inputs: Option<Struct> = (message, optional) "4",
    }
    ReadResponse {
        id: String = (string) "1",
        outputs: Option<Struct> = (message, optional) "2",
        inputs: Option<Struct> = (message, optional) "3",
    }
    UpdateRequest {
        id: String = (string) "1",
        urn: String = (string) "2",
        news: Option<Struct> = (message, optional) "4",
        timeout: f64 = (double) "5",
        ignore_changes: Vec<String> = (string, repeated) "6",
        preview: bool = (bool) "7",
    }
    UpdateResponse {
        outputs: Option<Struct> = (message, optional) "1",
    }
    DeleteRequest {
        id: String = (string) "1",
        urn: String = (string) "2",
        outputs: Option<Struct> = (message, optional) "3",
        timeout: f64 = (double) "4",
    }
    /// `ErrorResourceInitFailed`: the resource exists, though the operation failed.
    InitFailed {
        id: String = (string) "1",
        outputs: Option<Struct> = (message, optional) "2",
        reasons: Vec<String> = (string, repeated) "3",
        inputs: Option<Struct> = (message, optional) "4",
    }
    /// `google.rpc.Status`, which carries the details of an error.
    RpcStatus {
        code: i32 = (int32) "1",
        message: String = (string) "2",
        details: Vec<Any> = (message, repeated) "3",
    }
    LogRequest {
        severity: i32 = (enumeration = "LogSeverity") "1",
        message: String = (string) "2",
        urn: String = (string) "3",
        ephemeral: bool = (bool) "5",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum AutonamingMode {
    Propose = 0,
    Enforce = 1,
    Disable = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum Changes {
    /// The engine compares the inputs itself.
    Unknown = 0,
    None = 1,
    Some = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum DiffKind {
    Add = 0,
    AddReplace = 1,
    Delete = 2,
    DeleteReplace = 3,
    Update = 4,
    UpdateReplace = 5,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum LogSeverity {
    Debug = 0,
    Info = 1,
    Warning = 2,
}
