//! One function for each route.

use axum::{Extension, Json, extract::State};
use lowtide_api::*;
use lowtide_model::{ResourceId, Signal};
use lowtide_store::Token;
use serde_json::{Value, json};

use super::{
    App,
    auth::MachineToken,
    extract::{Body, Path, Query},
    reply::{Exposition, Failure, Reply, WithStatus},
};

type Id = Path<ResourceId>;
type Name = Path<String>;

pub async fn health() -> Json<Value> {
    Json(json!({"status": "ok"}))
}

pub async fn metrics(app: State<App>) -> Result<Exposition, Failure> {
    let failure = |_| Failure::new(ErrorCode::Internal, "cannot encode the metrics");
    app.metrics.encode().map(Exposition).map_err(failure)
}

pub async fn openapi() -> Reply<Value> {
    Ok(Json(super::openapi()))
}

pub async fn list_resources(
    app: State<App>,
    Query(filter): Query<ResourceFilter>,
) -> Reply<ResourceList> {
    Ok(Json(app.engine.list(&filter)?))
}

pub async fn create_resource(
    app: State<App>,
    Body(new): Body<NewResource>,
) -> Result<WithStatus<201, Resource>, Failure> {
    Ok(WithStatus(app.engine.create(new).await?))
}

pub async fn check_resource(app: State<App>, Body(check): Body<Check>) -> Reply<Checked> {
    Ok(Json(app.engine.check(check).await?))
}

pub async fn get_resource(
    app: State<App>,
    token: Extension<Token>,
    Path(id): Id,
    Query(query): Query<ReadQuery>,
) -> Reply<Resource> {
    let resource = app.engine.get(&id, &query)?;
    if query.reveal_secrets {
        tracing::info!(resource = %resource.id, token = token.name, "revealed a resource's secrets");
    }
    Ok(Json(resource))
}

pub async fn replace_resource(
    app: State<App>,
    Path(id): Id,
    Body(replacement): Body<Replacement>,
) -> Reply<Resource> {
    Ok(Json(app.engine.replace(&id, replacement).await?))
}

pub async fn delete_resource(
    app: State<App>,
    Path(id): Id,
) -> Result<WithStatus<202, Resource>, Failure> {
    Ok(WithStatus(app.engine.delete(&id).await?))
}

pub async fn release_key(app: State<App>, Path(id): Id) -> Reply<Resource> {
    Ok(Json(app.engine.release_key(&id).await?))
}

pub async fn wait_for_resource(
    app: State<App>,
    Path(id): Id,
    Query(query): Query<WaitQuery>,
) -> Reply<Resource> {
    Ok(Json(app.engine.wait(&id, &query).await?))
}

pub async fn roll_fleet(app: State<App>, Path(id): Id, Body(roll): Body<Roll>) -> Reply<Resource> {
    Ok(Json(app.engine.roll(&id, roll).await?))
}

pub async fn act_on_stateful(
    app: State<App>,
    Path(id): Id,
    Body(action): Body<lowtide_api::SeatAction>,
) -> Reply<Resource> {
    Ok(Json(app.engine.act_on_stateful(&id, action).await?))
}

pub async fn undo_roll(app: State<App>, Path(id): Id) -> Reply<Resource> {
    Ok(Json(app.engine.undo(&id).await?))
}

pub async fn override_rule(
    app: State<App>,
    Path(id): Id,
    Body(keep): Body<Keep>,
) -> Reply<Resource> {
    Ok(Json(app.engine.override_rule(&id, Some(keep)).await?))
}

pub async fn cancel_override(app: State<App>, Path(id): Id) -> Reply<Resource> {
    Ok(Json(app.engine.override_rule(&id, None).await?))
}

pub async fn preview_stack(
    app: State<App>,
    Path(name): Name,
    Body(file): Body<StackFile>,
) -> Reply<Preview> {
    Ok(Json(app.engine.preview(&name, file).await?))
}

pub async fn apply_stack(
    app: State<App>,
    Path(name): Name,
    Body(file): Body<StackFile>,
) -> Reply<Applied> {
    Ok(Json(app.engine.apply(&name, file).await?))
}

pub async fn destroy_stack(
    app: State<App>,
    Path(name): Name,
    Body(destroy): Body<StackDestroy>,
) -> Reply<Applied> {
    Ok(Json(app.engine.destroy(&name, destroy).await?))
}

pub async fn list_events(app: State<App>, Query(query): Query<EventQuery>) -> Reply<EventPage> {
    Ok(Json(app.engine.events(&query).await?))
}

pub async fn interrupt(app: State<App>, Body(interrupt): Body<Interrupt>) -> Reply<Interrupted> {
    Ok(Json(app.engine.interrupt(interrupt).await?))
}

pub async fn check_clouds(app: State<App>, Query(query): Query<CloudQuery>) -> Reply<CloudReports> {
    Ok(Json(app.engine.check_clouds(&query).await?))
}

pub async fn savings(app: State<App>) -> Reply<Savings> {
    Ok(Json(app.engine.savings()))
}

pub async fn import_group(
    app: State<App>,
    Query(query): Query<ImportQuery>,
) -> Reply<ImportedGroup> {
    Ok(Json(app.engine.import_group(&query).await?))
}

pub async fn machine_orders(app: State<App>, token: MachineToken) -> Reply<MachineOrders> {
    Ok(Json(app.engine.machine_orders(&token.0)?))
}

pub async fn signal_ready(app: State<App>, token: MachineToken) -> Reply<MachineOrders> {
    Ok(Json(app.engine.signal(&token.0, Signal::Ready).await?))
}

pub async fn signal_done(app: State<App>, token: MachineToken) -> Reply<MachineOrders> {
    Ok(Json(app.engine.signal(&token.0, Signal::ReadyToShutDown).await?))
}
