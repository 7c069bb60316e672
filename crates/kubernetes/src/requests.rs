//! What the scheduler sets aside for a pod.

use k8s_openapi::api::core::v1::{Container, PodSpec, PodStatus, ResourceRequirements};
use lowtide_model::Resources;

use crate::{Invalid, quantity};

/// An init container that goes on running beside the others.
pub fn is_sidecar(container: &Container) -> bool {
    container.restart_policy.as_deref() == Some("Always")
}

/// The most that is in use at once, whether during initialisation or after it.
pub fn effective(spec: &PodSpec, status: Option<&PodStatus>) -> Result<Resources, Invalid> {
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    for container in spec.init_containers.iter().flatten() {
        let mut needs = of_container(container, status.filter(|_| is_sidecar(container)))?;
        needs.add(&running);
        peak.raise_to(&needs);
        if is_sidecar(container) {
            running = needs;
        }
    }
    for container in &spec.containers {
        running.add(&of_container(container, status)?);
    }
    peak.raise_to(&running);

    if let Some(whole) = &spec.resources {
        // The pod's limit stands in for its request only where no container has one.
        let limits = whole.limits.iter().flatten().filter(|(name, _)| !is_named(spec, name));
        let amounts = limits.chain(whole.requests.iter().flatten());
        quantity::overlay(&mut peak, amounts.filter(|(name, _)| is_pod_level(name)))?;
    }
    peak.add(&quantity::resources(&spec.overhead)?);
    Ok(peak)
}

fn is_pod_level(name: &str) -> bool {
    name == Resources::CPU || name == Resources::MEMORY || name.starts_with("hugepages-")
}

fn is_named(spec: &PodSpec, name: &str) -> bool {
    let containers = spec.containers.iter().chain(spec.init_containers.iter().flatten());
    let mut amounts = containers
        .flat_map(|container| &container.resources)
        .flat_map(|resources| resources.requests.iter().chain(&resources.limits));
    !name.starts_with("hugepages-") && amounts.any(|amounts| amounts.contains_key(name))
}

/// During a resize, the larger of what is asked for and what is held.
fn of_container(container: &Container, status: Option<&PodStatus>) -> Result<Resources, Invalid> {
    let mut needs = Resources::default();
    if let Some(ResourceRequirements { limits, requests, .. }) = &container.resources {
        // A limit stands in for a request that is not given.
        quantity::overlay(&mut needs, limits.iter().chain(requests).flatten())
            .map_err(|error| Invalid(format!("container {:?}: {error}", container.name)))?;
    }
    let Some(status) = status else { return Ok(needs) };
    let states = status.container_statuses.iter().chain(&status.init_container_statuses).flatten();
    for state in states.filter(|state| state.name == container.name) {
        let Some(held) = &state.resources else { continue };
        if resize_is_infeasible(status) {
            needs = Resources::default();
        }
        needs.raise_to(&quantity::resources(&held.requests)?);
        needs.raise_to(&quantity::resources(&state.allocated_resources)?);
    }
    Ok(needs)
}

fn resize_is_infeasible(status: &PodStatus) -> bool {
    (status.conditions.iter().flatten())
        .any(|it| it.type_ == "PodResizePending" && it.reason.as_deref() == Some("Infeasible"))
}
