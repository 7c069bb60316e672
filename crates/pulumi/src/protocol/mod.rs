//! Pulumi's gRPC protocol, as far as a provider needs it.

mod messages;
mod value;

pub use messages::*;
use prost::Message;
use tonic::{
    Code, Request, Status,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;
pub use value::{from_json, secret, to_json};
pub(crate) use value::{plain, secret_content};

/// The service that a provider offers.
pub const PROVIDER: &str = "pulumirpc.ResourceProvider";

/// The engine's own limit.
pub(crate) const MAX_MESSAGE_BYTES: usize = 400 << 20;

/// The calling side of one service. It connects on first use.
#[derive(Clone)]
pub struct Caller {
    channel: Channel,
    service: &'static str,
}

impl Caller {
    /// `address` is a host and a port.
    pub fn new(address: &str, service: &'static str) -> Result<Self, tonic::transport::Error> {
        let channel = Endpoint::from_shared(format!("http://{address}"))?.connect_lazy();
        Ok(Self { channel, service })
    }

    pub async fn call<In, Out>(&self, method: &str, request: In) -> Result<Out, Status>
    where
        In: Message + 'static,
        Out: Message + Default + 'static,
    {
        let path = format!("/{}/{method}", self.service).parse();
        let path = path.map_err(|_| Status::invalid_argument("not the name of a method"))?;
        let mut grpc = Grpc::new(self.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        Ok(grpc.unary(Request::new(request), path, ProstCodec::default()).await?.into_inner())
    }
}

impl From<InitFailed> for Status {
    /// The engine records the resource, and calls `Update` on the next run.
    fn from(failure: InitFailed) -> Self {
        let (code, message) = (Code::FailedPrecondition, failure.reasons.join("; "));
        let detail = prost_types::Any {
            type_url: "type.googleapis.com/pulumirpc.ErrorResourceInitFailed".into(),
            value: failure.encode_to_vec(),
        };
        let status = RpcStatus { code: code as i32, message, details: vec![detail] };
        Self::with_details(code, &status.message, status.encode_to_vec().into())
    }
}
