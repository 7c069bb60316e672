//! The process that Pulumi starts.

use std::{
    env,
    ffi::OsStr,
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    os::unix::process::parent_id,
    path::Path,
    sync::Arc,
    time::Duration,
};

use lowtide_spec::Package;
use tokio::net::TcpListener;
use tonic::transport::{Server, server::TcpIncoming};

use crate::{Environment, provider::Provider, service::Routes};

const EXECUTABLE_PREFIX: &str = "pulumi-resource-";

pub(crate) fn executable_name(package: &Package) -> String {
    format!("{EXECUTABLE_PREFIX}{}", package.name())
}

/// The package whose plugin a program of this name is.
pub fn package_of(program: &OsStr) -> Option<&'static Package> {
    Package::find(Path::new(program).file_name()?.to_str()?.strip_prefix(EXECUTABLE_PREFIX)?)
}

/// Prints the port that it listens on, and serves until it is interrupted or the engine has gone.
pub fn run(package: &'static Package) -> io::Result<()> {
    // The last argument, after any flags. A plugin that is started by hand has none.
    let engine = env::args_os().last().and_then(|text| text.to_str()?.parse::<SocketAddr>().ok());
    let environment = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let parent = parent_id();
    let orphaned = async || {
        while parent_id() == parent {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        writeln!(io::stdout(), "{}", listener.local_addr()?.port())?;
        tokio::select! {
            served = serve(package, listener, engine, environment.collect()) => served,
            interrupted = tokio::signal::ctrl_c() => interrupted,
            () = orphaned(), if engine.is_some() => Ok(()),
        }
    })
}

/// Serves one provider for ever.
pub async fn serve(
    package: &'static Package,
    listener: TcpListener,
    engine: Option<SocketAddr>,
    environment: Environment,
) -> io::Result<()> {
    let routes = Routes(Arc::new(Provider::new(package, engine, environment)));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Server::builder().serve_with_incoming(routes, incoming).await.map_err(io::Error::other)
}
