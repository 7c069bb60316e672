//! One request, from its head to its response.

use std::{convert::Infallible, sync::Arc};

use http::{HeaderMap, Request, Response, StatusCode};
use hyper::{body::Incoming, upgrade::OnUpgrade};

use crate::{
    backend::Reuse,
    body::Body,
    caller::{Caller, OpenRequest},
    path,
    reply::Reply,
    routes::Routes,
    ticket::Ticket,
    tunnel,
    wire::{self, Fault, Outbound},
};

/// A request that crashes the machine it reaches must not go on to crash a whole fleet.
const MAX_REPEATS: u32 = 2;

struct Routed {
    ticket: Ticket,
    request: Outbound,
    upgrade: Option<OnUpgrade>,
    /// The request's own map, emptied, so that the response needs no new one.
    headers: HeaderMap,
}

/// Routes before it returns, so that hyper gets its read buffer back instead of making another.
pub(crate) fn forward(
    request: Request<Incoming>,
    routes: &Routes,
    caller: &Arc<Caller>,
) -> impl Future<Output = Result<Response<Body>, Infallible>> + use<> {
    let open = caller.open_request();
    let routed = route(request, routes, caller);
    async move {
        let response = match routed {
            Ok(routed) => deliver(routed, open).await,
            Err(reply) => Err(reply),
        };
        Ok(response.unwrap_or_else(Reply::into_response))
    }
}

fn route(request: Request<Incoming>, routes: &Routes, caller: &Caller) -> Result<Routed, Reply> {
    let (mut head, body) = request.into_parts();
    let authority = wire::authority(&head, caller)?;
    let path = path::normalise(head.uri.path());
    let destination =
        routes.find(caller.scheme, &wire::host_name(&authority), &path).ok_or(Reply::NoRoute)?;
    let ignored = destination.ignored.matches(&path, &head.headers, caller.peer);
    let request = Outbound::new(&head, &authority, body, caller)?;
    let upgrade = request.wants_upgrade.then(|| head.extensions.remove()).flatten();
    head.headers.clear();
    Ok(Routed {
        ticket: Ticket::new(destination, ignored),
        request,
        upgrade,
        headers: head.headers,
    })
}

async fn deliver(mut routed: Routed, open: OpenRequest) -> Result<Response<Body>, Reply> {
    let Routed { ticket, request, headers, .. } = &mut routed;
    let caller = &open.0;
    let mut repeats = 0;
    let (answer, backend) = loop {
        let backend = ticket.backend(request, caller).await?;
        let reuse = match repeats {
            0 if request.is_repeatable() => Reuse::Any,
            0 => Reuse::SurelyOpen,
            _ => Reuse::Never,
        };
        let link = backend.link(reuse, caller.shared.settings.connect_timeout).await;
        let Some(link) = link else { continue };
        match wire::exchange(link, request, headers).await {
            Ok(answer) => break (answer, backend),
            Err(Fault::Unsent(_)) if repeats < MAX_REPEATS => repeats += 1,
            Err(Fault::Unanswered) if repeats < MAX_REPEATS && request.is_repeatable() => {
                repeats += 1;
            }
            Err(Fault::CallerBody) => return Err(Reply::Malformed("the body is incomplete")),
            Err(fault) => {
                ticket.fail(&fault);
                return Err(Reply::BadGateway(fault));
            }
        }
    };

    let (head, download) = answer.into_parts();
    let body = match routed.upgrade {
        Some(upgrade) if head.status == StatusCode::SWITCHING_PROTOCOLS => {
            tunnel::spawn(upgrade, download, routed.ticket, open);
            Body::Text(None)
        }
        _ => Body::streamed(download, backend, routed.ticket, open),
    };
    Ok(Response::from_parts(head, body))
}
