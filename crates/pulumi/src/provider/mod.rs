//! The provider: one module for each call that concerns a resource, and the rest here.

mod check;
mod create;
mod delete;
mod diff;
mod invoke;
mod preview;
mod read;
mod session;
mod settle;
mod target;
mod update;

use std::{net::SocketAddr, sync::Arc};

use lowtide_client::{Client, api::ResourceFilter};
use lowtide_spec::Package;
use parking_lot::Mutex;
use serde_json::Value;
use session::Session;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::{
    Environment,
    engine::Engine,
    properties::Properties,
    protocol::{
        CheckRequest, CheckResponse, ConfigureRequest, ConfigureResponse, GetSchemaResponse,
        HandshakeRequest, HandshakeResponse, PluginInfo,
    },
    settings::Server,
};

type Result<T> = std::result::Result<T, Status>;

pub struct Provider {
    package: &'static Package,
    environment: Environment,
    engine: Engine,
    session: Mutex<Option<Arc<Session>>>,
    cancelled: Mutex<CancellationToken>,
}

impl Provider {
    pub fn new(
        package: &'static Package,
        engine_address: Option<SocketAddr>,
        environment: Environment,
    ) -> Self {
        let engine = Engine::default();
        engine_address.inspect(|address| engine.attach(&address.to_string()));
        let (session, cancelled) = Default::default();
        Self { package, environment, engine, session, cancelled }
    }

    pub fn handshake(&self, request: HandshakeRequest) -> HandshakeResponse {
        self.engine.attach(&request.engine_address);
        // A plugin that was started by hand serves one run after another, and each ends with `Cancel`.
        *self.cancelled.lock() = CancellationToken::new();
        HandshakeResponse {
            accept_secrets: true,
            accept_resources: true,
            supports_autonaming_configuration: true,
        }
    }

    pub fn info(&self) -> PluginInfo {
        PluginInfo { version: self.package.version.into() }
    }

    pub fn schema(&self) -> GetSchemaResponse {
        GetSchemaResponse { schema: self.package.pulumi_schema().to_string() }
    }

    /// Returns the settings as they came, but with every token secret.
    pub fn check_config(&self, request: CheckRequest) -> CheckResponse {
        let settings = Properties::from(request.news);
        // A default provider gets every key of its namespace, Pulumi's own among them.
        let mut known = settings.entries();
        known.retain(|key, _| self.package.settings().get(key).is_some());
        let checked = self.package.check_settings(&Value::Object(known));
        CheckResponse {
            inputs: settings.encode(),
            failures: settings.failures(&checked.diagnostics),
        }
    }

    /// Calls the server once, so that a wrong address or token is told once and before any change.
    pub async fn configure(&self, request: ConfigureRequest) -> Result<ConfigureResponse> {
        let settings = Properties::from(request.args).values;
        let server = Server::choose(self.package.name(), &settings, &self.environment);
        let connect = async {
            let client = Client::discover(server.url.as_deref(), server.token.as_deref())?;
            let nothing = ResourceFilter { name: Some(String::new()), ..Default::default() };
            client.list(&nothing).await.map(|_| client)
        };
        let ignored = (!server.ignored.is_empty()).then(|| {
            format!("ignored as the vendor's, and sent nowhere: {}", server.ignored.join(", "))
        });
        let client = self.unless_cancelled(connect).await?.map_err(|error| {
            let remark = ignored.as_ref().map(|remark| format!(" ({remark})")).unwrap_or_default();
            Status::failed_precondition(format!("{error}{remark}"))
        })?;
        if let Some(remark) = ignored {
            self.engine.note("", remark).await;
        }
        let sdk_version = settings["version"].as_str().map(str::to_owned);
        *self.session.lock() =
            Some(Arc::new(Session { client, sdk_version, account: server.account }));
        Ok(ConfigureResponse {
            accept_secrets: true,
            supports_preview: true,
            accept_resources: true,
            supports_autonaming_configuration: true,
        })
    }

    /// Ends every wait. A write that is under way is finished, so that its outcome is recorded.
    pub async fn cancel(&self) -> Result<()> {
        self.cancelled.lock().cancel();
        Ok(())
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let cancelled = self.cancelled.lock().clone();
        let outcome = cancelled.run_until_cancelled(work).await;
        outcome.ok_or_else(|| Status::aborted("cancelled; the server carries on with what it has"))
    }

    fn session(&self) -> Result<Arc<Session>> {
        let session = self.session.lock().clone();
        session.ok_or_else(|| Status::failed_precondition("the provider has not been configured"))
    }
}
