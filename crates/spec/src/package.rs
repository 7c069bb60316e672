//! The Pulumi packages that lowtide serves, and their providers' settings.

use serde_json::Value;

use crate::check::Checked;
use crate::findings::{Findings, Purpose};
use crate::function::Function;
use crate::kind::Kind;
use crate::schema::Support::Noted;
use crate::schema::declare::properties;
use crate::schema::{Inputs, Object, Typed, Verdict};
use crate::token;

const ONE_TENANT: &str = "`cloudConnectorId` names the cloud";
const VENDORS_SERVICE: &str = "it concerns the vendor's own service";

static PACKAGES: [Package; 3] = [
    Package::new::<SpotSettings>(
        "pulumi:providers:spotinst",
        "3.138.3",
        "Spot fleets, run by a lowtide server.",
        &[(Noted(VENDORS_SERVICE), &["enabled", "featureFlags"])],
    ),
    Package::new::<HarnessSettings>(
        "pulumi:providers:harness",
        "0.17.4",
        "Rules that put idle machines to sleep, run by a lowtide server.",
        &[(Noted(ONE_TENANT), &["accountId"]), (Noted(VENDORS_SERVICE), &["fmeAdminApiEndpoint"])],
    ),
    Package::new::<ServerSettings>(
        "pulumi:providers:lowtide",
        env!("CARGO_PKG_VERSION"),
        "Settings of a lowtide server that the vendors' packages cannot express.",
        &[],
    ),
];

properties! {
    /// Names a lowtide server.
    pub struct ServerSettings {
        /// The server's URL, as an alternative to `LOWTIDE_URL`.
        endpoint: String,
        /// A token of the server, as an alternative to `LOWTIDE_TOKEN`.
        token: String,
    }

    /// Names a lowtide server.
    pub struct SpotSettings {
        /// The server's URL, as an alternative to `LOWTIDE_URL`.
        endpoint: String,
        /// A token of the server, as an alternative to `LOWTIDE_TOKEN`.
        token: String,
        /// The linked cloud that new fleets go to, as an alternative to `SPOTINST_ACCOUNT`. A fleet stays where it was created.
        account: String,
    }

    /// Names a lowtide server.
    pub struct HarnessSettings {
        /// The server's URL, as an alternative to `LOWTIDE_URL`.
        endpoint: String,
        /// A token of the server, as an alternative to `LOWTIDE_TOKEN`.
        platform_api_key: String,
        /// Used as the token when `platformApiKey` is unset.
        api_key: String,
    }
}

/// A Pulumi package.
pub struct Package {
    /// The token of its provider, such as `pulumi:providers:spotinst`.
    pub token: &'static str,
    /// For a vendor's package, the newest release whose programs are known to be accepted.
    pub version: &'static str,
    /// What it is for.
    pub description: &'static str,
    settings: Inputs,
}

impl Package {
    const fn new<Settings: Typed>(
        token: &'static str,
        version: &'static str,
        description: &'static str,
        verdicts: &'static [Verdict],
    ) -> Self {
        Self { token, version, description, settings: Inputs::of::<Settings>(token, verdicts) }
    }

    /// Every package.
    pub fn all() -> &'static [Self] {
        &PACKAGES
    }

    /// The package of this name.
    pub fn find(name: &str) -> Option<&'static Self> {
        PACKAGES.iter().find(|package| package.name() == name)
    }

    /// `spotinst`, `harness` or `lowtide`.
    pub fn name(&self) -> &'static str {
        token::name(self.token)
    }

    /// Its kinds of resource.
    pub fn kinds(&self) -> impl Iterator<Item = &'static Kind> {
        Kind::all().iter().filter(|kind| kind.package() == self.name())
    }

    /// Its functions.
    pub fn functions(&self) -> impl Iterator<Item = &'static Function> {
        Function::all().iter().filter(|function| token::package(function.token) == self.name())
    }

    /// The settings of its provider.
    pub fn settings(&self) -> &Object {
        self.settings.get()
    }

    /// Finds every error and note in a provider's settings. Pulumi's own, such as `version`, are
    /// not among them.
    pub fn check_settings(&self, settings: &Value) -> Checked {
        Findings::new(Purpose::Run).check_alone(self.settings(), settings)
    }
}
