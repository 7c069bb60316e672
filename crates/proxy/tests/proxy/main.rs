//! The proxy between real callers and real servers, over loopback sockets.

mod answers;
mod grpc;
mod holding;
mod http2;
mod lifecycle;
mod messages;
mod race;
mod rig;
mod routing;
// Only Linux answers on the whole of 127.0.0.0/8, which several machines on one port need.
#[cfg(target_os = "linux")]
mod spreading;
mod streaming;
mod tcp;
mod tls;
