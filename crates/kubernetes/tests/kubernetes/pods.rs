use lowtide_model::{LabelTest, Mobility, PodSpec, Resources, Selector, TopologyKey};

use super::read;

/// A pod with these further lines of metadata and spec.
fn pod(metadata: &str, spec: &str) -> PodSpec {
    let containers = if spec.contains("containers:") { "" } else { "containers: [{name: a}]," };
    let text = format!(
        "{{kind: Pod, metadata: {{name: p, namespace: shop, {metadata}}}, spec: {{{containers} {spec}}}}}"
    );
    (*read(&text).unwrap().pods[0].spec).clone()
}

#[test]
fn init_containers_sidecars_and_overhead_add_up_as_the_scheduler_has_it() {
    let spec = "
        initContainers: [
          {name: early, resources: {requests: {cpu: 2, memory: 10Mi}}},
          {name: proxy, restartPolicy: Always, resources: {requests: {cpu: 500m, memory: 100Mi}}},
          {name: late, resources: {requests: {cpu: 1.8, memory: 10Mi}}}],
        containers: [
          {name: a, resources: {requests: {cpu: 0.25}, limits: {cpu: 4, memory: 1Gi, nvidia.com/gpu: 1}}},
          {name: b, resources: {requests: {memory: 0}, limits: {memory: 9Gi}}}],
        overhead: {cpu: 10m}";
    assert_eq!(pod("", spec).requests, Resources::new(2310, 1124).with(Resources::GPU, 1));
}

#[test]
fn pod_level_resources_replace_the_containers() {
    let containers = "containers: [{name: a, resources: {requests: {cpu: 1}}}]";
    let requests = |whole: &str| pod("", &format!("{containers}, resources: {whole}")).requests;
    assert_eq!(requests("{requests: {cpu: 3}}"), Resources::new(3000, 0));
    assert_eq!(requests("{limits: {cpu: 3, memory: 1Gi}}"), Resources::new(1000, 1024));
}

#[test]
fn a_shrinking_pod_still_holds_what_it_had() {
    let text = "{kind: Pod, spec: {containers: [{name: a, resources: {requests: {cpu: 1}}}]},
        status: {containerStatuses: [{name: a, resources: {requests: {cpu: 2}}}]}}";
    assert_eq!(read(text).unwrap().pods[0].spec.requests.cpu_milli, 2000);
}

#[test]
fn terms_and_spreads_take_the_pods_own_namespace_and_labels() {
    let spec = pod(
        "labels: {rev: '7'}",
        "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
           {topologyKey: kubernetes.io/hostname, labelSelector: {}, mismatchLabelKeys: [rev, absent]},
           {topologyKey: rack, namespaceSelector: {}}]}},
         topologySpreadConstraints: [
           {topologyKey: rack, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway},
           {topologyKey: rack, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [rev]}]",
    );
    let [own, any] = &spec.anti_affinity[..] else { panic!() };
    assert_eq!((&own.key, &own.namespaces[..]), (&TopologyKey::Host, &["shop".into()][..]));
    assert_eq!(own.selector.0[0].test, LabelTest::NotIn(vec!["7".into()]));
    assert!(any.namespaces.is_empty() && !any.matches(&spec), "a missing selector matches nothing");
    let [spread] = &spec.spread[..] else { panic!() };
    assert_eq!((spread.max_skew, spread.honours_affinity, spread.honours_taints), (2, true, false));
    assert_eq!(spread.selector, Selector::equals("rev", "7"));
}

#[test]
fn the_host_network_claims_every_container_port() {
    let containers = "containers: [{name: a, ports: [{containerPort: 53, protocol: UDP}, {containerPort: 80, hostPort: 80}]}]";
    let ports =
        |spec: &str| pod("", spec).host_ports.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(ports(containers), ["80/TCP"]);
    assert_eq!(ports(&format!("hostNetwork: true, {containers}")), ["53/UDP", "80/TCP"]);
}

#[test]
fn the_usual_marks_pin_a_pod() {
    let owned = |more: &str| {
        pod(&format!("ownerReferences: [{{kind: ReplicaSet, controller: true}}], {more}"), "")
            .mobility
    };
    assert_eq!(owned("annotations: {karpenter.sh/do-not-disrupt: 'false'}"), Mobility::Movable);
    for mark in [
        "labels: {spotinst.io/restrict-scale-down: 'true'}",
        "annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}",
        "annotations: {karpenter.sh/do-not-disrupt: 'true'}",
    ] {
        assert!(matches!(owned(mark), Mobility::Pinned(_)), "{mark}");
    }
    assert_eq!(pod("", "").mobility, Mobility::Pinned("no controller would recreate it".into()));
}
