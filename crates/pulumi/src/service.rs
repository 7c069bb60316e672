//! Routes gRPC calls to the provider's methods.

use std::{
    convert::Infallible,
    sync::Arc,
    task::{Context, Poll},
};

use prost::Message;
use tonic::{
    Status,
    body::Body,
    codegen::{BoxFuture, Service},
    server::{Grpc, UnaryService},
};
use tonic_prost::ProstCodec;

use crate::{
    protocol::{MAX_MESSAGE_BYTES, PROVIDER},
    provider::Provider,
};

type Request = http::Request<Body>;
type Response = http::Response<Body>;

#[derive(Clone)]
pub struct Routes(pub Arc<Provider>);

impl Service<Request> for Routes {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let provider = self.0.clone();
        Box::pin(async move { Ok(route(&provider, request).await) })
    }
}

async fn route(provider: &Provider, request: Request) -> Response {
    let uri = request.uri().clone();
    let method = uri.path().trim_start_matches('/').strip_prefix(PROVIDER).unwrap_or_default();
    match method {
        "/Handshake" => unary(request, async |r| Ok(provider.handshake(r))).await,
        "/Attach" => unary(request, async |r| Ok(_ = provider.handshake(r))).await,
        "/GetPluginInfo" => unary(request, async |()| Ok(provider.info())).await,
        "/GetSchema" => unary(request, async |()| Ok(provider.schema())).await,
        "/CheckConfig" => unary(request, async |r| Ok(provider.check_config(r))).await,
        "/Configure" => unary(request, |r| provider.configure(r)).await,
        "/Check" => unary(request, |r| provider.check(r)).await,
        "/Diff" => unary(request, |r| provider.diff(r)).await,
        "/Create" => unary(request, |r| provider.create(r)).await,
        "/Read" => unary(request, |r| provider.read(r)).await,
        "/Update" => unary(request, |r| provider.update(r)).await,
        "/Delete" => unary(request, |r| provider.delete(r)).await,
        "/Invoke" => unary(request, |r| provider.invoke(r)).await,
        "/Cancel" => unary(request, |()| provider.cancel()).await,
        // An empty answer to `DiffConfig` has the engine compare settings, and replace nothing.
        "/DiffConfig" | "/GetMapping" => unary(request, async |()| Ok(())).await,
        _ => Status::unimplemented(format!("lowtide has no {}", uri.path())).into_http(),
    }
}

async fn unary<In, Out, F>(request: Request, handler: impl Fn(In) -> F) -> Response
where
    In: Message + Default + 'static,
    Out: Message + 'static,
    F: Future<Output = Result<Out, Status>>,
{
    let mut grpc = Grpc::new(ProstCodec::default()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let handler = |request: tonic::Request<In>| {
        let answer = handler(request.into_inner());
        async { answer.await.map(tonic::Response::new) }
    };
    grpc.unary(Handler(handler), request).await
}

struct Handler<H>(H);

impl<In, Out, F, H> UnaryService<In> for Handler<H>
where
    H: Fn(tonic::Request<In>) -> F,
    F: Future<Output = Result<tonic::Response<Out>, Status>>,
{
    type Response = Out;
    type Future = F;

    fn call(&mut self, request: tonic::Request<In>) -> F {
        self.0(request)
    }
}
