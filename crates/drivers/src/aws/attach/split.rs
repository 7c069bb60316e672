//! A target group for each size of machine. They are found again by their names.

use std::collections::BTreeSet;

use lowtide_model::{GroupCheck, Guest, InstallationId, Presence, ResourceId, RollCall, Split};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    Attacher, Tally,
    balancer::{Balancer, DESCRIBE_GROUPS, Targeting, Targets},
    rule::{Claim, Rule},
    unless_gone,
};
use crate::{
    aws::{
        client::{Node, Scope, service::ELB_V2},
        ec2::tags,
    },
    call::Failure,
    operations,
};

operations! {
    CREATE_GROUP = ELB_V2.write("CreateTargetGroup")
        .needs(&["elasticloadbalancing:AddTags", "elasticloadbalancing:CreateTargetGroup"]);
    DELETE_GROUP = ELB_V2.write("DeleteTargetGroup").within(Scope::Tagged);
    MODIFY_GROUP = ELB_V2.write("ModifyTargetGroup").within(Scope::Tagged);
}

/// AWS's limit.
const GROUPS_PER_RULE: usize = 5;

struct Group<'a> {
    arn: String,
    size: u32,
    has_other_check: bool,
    targets: Targets,
    wanted: Vec<&'a Guest>,
}

impl Group<'_> {
    fn balancer(&self, split: &Split) -> Balancer<'_> {
        Balancer::Group(
            &self.arn,
            Targeting { by_address: false, port: Some(split.port), may_be_unused: false },
        )
    }

    fn healthy(&self) -> impl Iterator<Item = &&Guest> {
        self.wanted.iter().filter(|it| self.targets.get(it.machine.as_str()) == Some(&Presence::In))
    }
}

impl Attacher {
    pub(super) async fn split(
        &self,
        installation: &InstallationId,
        fleet: &ResourceId,
        split: &Split,
        call: &RollCall,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let digest = Sha256::digest(format!("{installation} {fleet} {}", split.identity()));
        let prefix = format!("lowtide-{}-", hex::encode(&digest[..7]));
        let mut groups = self.groups(&prefix, split).await?;
        let mut rules = Vec::new();
        for declared in &split.rules {
            let rule = Rule::read(&self.client, declared).await.map(Some);
            rules.extend(unless_gone(rule, &["RuleNotFound"], call)?);
        }
        let strangers = |rule: &Rule| {
            let named =
                rule.weights.keys().chain(rule.declared.fixed_share.iter().map(|(arn, _)| arn));
            named.filter(|arn| !arn.contains(&prefix)).collect::<BTreeSet<_>>().len()
        };
        let room = GROUPS_PER_RULE.saturating_sub(rules.iter().map(strangers).max().unwrap_or(0));

        let size = |guest: &Guest| if split.by_weight { guest.weight } else { guest.vcpus };
        let holds =
            |group: &Group, guest: &Guest| group.targets.contains_key(guest.machine.as_str());
        for guest in &call.wanted {
            let has_home = groups.iter().any(|it| holds(it, guest) || it.size == size(guest));
            if !has_home && groups.len() < room.max(1) {
                let ours =
                    [(tags::INSTALLATION, installation.as_str()), (tags::FLEET, fleet.as_str())];
                groups
                    .extend(tally.note(self.create_group(&prefix, size(guest), split, ours).await));
            }
            let home = groups
                .iter_mut()
                .min_by_key(|it| (!holds(it, guest), it.size.abs_diff(size(guest))));
            home.into_iter().for_each(|group| group.wanted.push(guest));
        }

        let claims = groups.iter().map(|group| Claim {
            arn: &group.arn,
            healthy: group.healthy().map(|guest| size(guest)).sum(),
            stays: !(group.wanted.is_empty() && group.targets.is_empty())
                || (split.keep_empty_groups && !call.withdrawn),
        });
        let claims: Vec<_> = claims.collect();
        let healthy = groups.iter().flat_map(Group::healthy).count();
        let may_migrate = !call.withdrawn
            && healthy * 100 >= usize::from(split.migration_percent) * call.expected as usize;
        let (mut is_weighed, mut may_leave) = (true, true);
        for rule in &rules {
            let weights = rule.share(&claims, may_migrate, call.wanted.is_empty());
            if tally.note(rule.write(&self.client, &weights).await).is_none() {
                // A group that is emptied while it has a weight answers its share with errors.
                (is_weighed, may_leave) = (false, may_leave && !rule.sends_to(&claims));
            }
        }

        for (group, claim) in groups.iter().zip(&claims) {
            let unwanted = if may_leave { &call.unwanted[..] } else { &[] };
            group
                .balancer(split)
                .settle(&self.client, &group.targets, &group.wanted, unwanted, tally)
                .await;
            let mut input = json!({"TargetGroupArn": group.arn});
            if !claim.stays {
                let outcome = self.client.call(&DELETE_GROUP, input).await;
                // The fleet must not be forgotten while it has a group.
                outcome
                    .as_ref()
                    .err()
                    .filter(|_| call.withdrawn)
                    .inspect(|it| tally.complain(it.to_string()));
                tally.note(outcome);
            } else if group.has_other_check {
                add_check(&mut input, &split.check);
                tally.note(self.client.call(&MODIFY_GROUP, input).await);
            }
        }
        for guest in call.unwanted.iter().filter(|_| !may_leave) {
            tally.set(guest, Presence::In);
        }
        for guest in call.wanted.iter().filter(|_| !is_weighed) {
            tally.set(guest, Presence::Joining);
        }
        Ok(())
    }

    async fn groups(&self, prefix: &str, split: &Split) -> Result<Vec<Group<'static>>, Failure> {
        let read = |node: &Node| {
            let size = node
                .str("TargetGroupName")
                .and_then(|name| name.strip_prefix(prefix)?.parse().ok());
            size.map(|size| group(node, size, split)).transpose()
        };
        let pages = self
            .client
            .list(&DESCRIBE_GROUPS, json!({"PageSize": 400}), "TargetGroups", read)
            .await;
        let mut groups: Vec<_> = pages.complete()?.into_iter().flatten().collect();
        for group in &mut groups {
            group.targets = group.balancer(split).look(&self.client).await?;
            group.targets.retain(|_, presence| *presence != Presence::Absent);
        }
        Ok(groups)
    }

    async fn create_group(
        &self,
        prefix: &str,
        size: u32,
        split: &Split,
        ours: [(&str, &str); 2],
    ) -> Result<Group<'static>, Failure> {
        let theirs = split.tags.iter().map(|(key, value)| (&**key, &**value));
        let mut input = json!({
            "Name": format!("{prefix}{size}"),
            "VpcId": split.network,
            "Port": split.port,
            "Protocol": split.protocol,
            "ProtocolVersion": split.protocol_version,
            "TargetType": "instance",
            "Tags": tags::list(theirs.chain(ours)),
        });
        add_check(&mut input, &split.check);
        let reply = self.client.call(&CREATE_GROUP, input).await?;
        group(
            reply.at("TargetGroups/member").ok_or_else(|| reply.lacks("TargetGroups"))?,
            size,
            split,
        )
    }
}

fn group(node: &Node, size: u32, split: &Split) -> Result<Group<'static>, Failure> {
    let has_other_check =
        settings(&split.check).any(|(path, value)| node.str(path) != Some(&value));
    Ok(Group {
        arn: node.required("TargetGroupArn")?,
        size,
        has_other_check,
        targets: Targets::new(),
        wanted: Vec::new(),
    })
}

/// Those that are set, by their paths in a request or a reply.
fn settings(check: &GroupCheck) -> impl Iterator<Item = (&'static str, String)> {
    let number = |number: Option<u32>| number.map(|it| it.to_string());
    let all = [
        ("HealthCheckPath", check.path.clone()),
        ("HealthCheckPort", check.port.clone()),
        ("HealthCheckProtocol", check.protocol.clone()),
        ("HealthCheckIntervalSeconds", number(check.interval_seconds)),
        ("HealthCheckTimeoutSeconds", number(check.timeout_seconds)),
        ("HealthyThresholdCount", number(check.healthy_after)),
        ("UnhealthyThresholdCount", number(check.unhealthy_after)),
        ("Matcher/HttpCode", check.http_codes.clone()),
        ("Matcher/GrpcCode", check.grpc_codes.clone()),
    ];
    all.into_iter().filter_map(|(path, value)| Some((path, value?)))
}

fn add_check(input: &mut Value, check: &GroupCheck) {
    for (path, value) in settings(check) {
        input[path.replace('/', ".")] = value.into();
    }
}
