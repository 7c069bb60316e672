//! Finding credentials, and keeping them fresh.

use std::{
    error::Error,
    time::{Duration, SystemTime},
};

use aws_config::{
    BehaviorVersion, Region, default_provider::credentials::DefaultCredentialsChain,
    profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider},
};
use aws_smithy_runtime_api::client::{
    http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn},
    orchestrator::{HttpRequest, HttpResponse},
    result::ConnectorError,
};
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use lowtide_model::{AwsAccess, AwsRole, Time};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use super::{Client, Operation, service::STS};
use crate::call::{Caller, Failure, Transport, excerpt};

const ASSUME_ROLE: Operation = STS.write("AssumeRole");
/// Credentials are renewed this long before they expire, and those that never do are looked up as often.
const MARGIN: Duration = Duration::from_secs(300);
/// The least time between two look-ups that nobody asked for.
const PAUSE: Duration = Duration::from_secs(5);

pub(super) struct Identity {
    source: Source,
    last: Mutex<Option<Found>>,
    renewing: tokio::sync::Mutex<()>,
}

enum Source {
    Host(Host),
    Role { sts: Client, role: AwsRole },
}

/// What the server's host has: environment, files, web identity, or the role of its container or instance.
struct Host {
    transport: Transport,
    profile: Option<String>,
    region: Region,
    provider: OnceCell<SharedCredentialsProvider>,
}

struct Found {
    credentials: Result<Credentials, Failure>,
    renew_at: SystemTime,
}

impl Identity {
    pub fn new(caller: &Caller, access: &AwsAccess, region: &str) -> Self {
        let from = |source| Self { source, last: Mutex::default(), renewing: <_>::default() };
        let host = from(Source::Host(Host {
            transport: caller.transport.clone(),
            profile: access.profile.clone(),
            region: Region::new(region.to_owned()),
            provider: OnceCell::new(),
        }));
        match access.role.clone() {
            None => host,
            Some(role) => {
                from(Source::Role { sts: Client::with(host, caller.clone(), access, region), role })
            }
        }
    }

    pub async fn credentials(&self) -> Result<Credentials, Failure> {
        let _renewing = self.renewing.lock().await;
        let now = SystemTime::now();
        if let Some(found) = self.last.lock().as_ref().filter(|found| now < found.renew_at) {
            return found.credentials.clone();
        }
        let fetched = match &self.source {
            Source::Host(host) => host.credentials().await,
            Source::Role { sts, role } => assume(sts, role).await,
        };
        let renew_at = match fetched.as_ref().map(Credentials::expiry) {
            Ok(Some(expiry)) => expiry.checked_sub(MARGIN).unwrap_or(now),
            Ok(None) => now + MARGIN,
            Err(_) => now,
        };
        let mut last = self.last.lock();
        let still_good = last.take().and_then(|found| found.credentials.ok());
        let still_good = still_good.filter(|old| old.expiry().is_none_or(|expiry| now < expiry));
        let credentials = fetched.or_else(|failure| still_good.ok_or(failure));
        let renew_at = renew_at.max(SystemTime::now() + PAUSE);
        *last = Some(Found { credentials: credentials.clone(), renew_at });
        credentials
    }

    pub fn forget(&self) {
        *self.last.lock() = None;
    }
}

/// Boxed, since it is a call within a call.
fn assume<'a>(
    sts: &'a Client,
    role: &'a AwsRole,
) -> futures_util::future::BoxFuture<'a, Result<Credentials, Failure>> {
    let input =
        json!({"RoleArn": role.arn, "RoleSessionName": "lowtide", "ExternalId": role.external_id});
    Box::pin(async move {
        let reply = sts.call(&ASSUME_ROLE, input).await.map_err(|failure| {
            Failure::rejected(format!("cannot assume the role {}: {failure}", role.arn))
        })?;
        let expiry = reply.time("Credentials/Expiration");
        Ok(Credentials::new(
            reply.required::<String>("Credentials/AccessKeyId")?,
            reply.required::<String>("Credentials/SecretAccessKey")?,
            reply.get("Credentials/SessionToken"),
            expiry.map(|at| SystemTime::UNIX_EPOCH + at.since(Time::EPOCH)),
            "AssumeRole",
        ))
    })
}

impl Host {
    async fn credentials(&self) -> Result<Credentials, Failure> {
        let provider = self.provider.get_or_init(|| self.provider()).await;
        provider.provide_credentials().await.map_err(|error| {
            let causes = std::iter::successors(Some(&error as &dyn Error), |it| (*it).source());
            let cause = excerpt(&causes.last().map(ToString::to_string).unwrap_or_default());
            Failure::rejected(match &self.profile {
                Some(name) => format!("the AWS profile `{name}` gives no credentials: {cause}"),
                None => format!("the server's host has no AWS credentials: {cause}"),
            })
        })
    }

    async fn provider(&self) -> SharedCredentialsProvider {
        let transport = self.transport.clone();
        let http = http_client_fn(move |settings, _| {
            let timeout = settings.read_timeout().unwrap_or(Duration::from_secs(10));
            SharedHttpConnector::new(Connector { transport: transport.clone(), timeout })
        });
        let config = ProviderConfig::without_region()
            .with_region(Some(self.region.clone()))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_http_client(http);
        // In the chain the environment would win over the profile, and might be another account's.
        match &self.profile {
            Some(name) => SharedCredentialsProvider::new(
                ProfileFileCredentialsProvider::builder()
                    .configure(&config)
                    .profile_name(name)
                    .build(),
            ),
            None => {
                let chain = DefaultCredentialsChain::builder().configure(config);
                SharedCredentialsProvider::new(chain.region(self.region.clone()).build().await)
            }
        }
    }
}

/// Lends our HTTP client to the credential providers, so that the binary has only one.
#[derive(Clone, Debug)]
struct Connector {
    transport: Transport,
    timeout: Duration,
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Self { transport, timeout } = self.clone();
        HttpConnectorFuture::new(async move {
            let request =
                request.try_into_http1x().map_err(|it| ConnectorError::user(it.into()))?;
            let request = request.map(|body| Bytes::copy_from_slice(body.bytes().unwrap_or(&[])));
            let reply = transport.send(request, timeout).await;
            let reply = reply.map_err(|failure| ConnectorError::io(failure.into()))?;
            let mut response = http::Response::new(SdkBody::from(reply.body));
            (*response.status_mut(), *response.headers_mut()) = (reply.status, reply.headers);
            HttpResponse::try_from(response).map_err(|it| ConnectorError::other(it.into(), None))
        })
    }
}
