//! Names and elastic addresses.

use serde_json::{Value, json};

use crate::rig::{Account, Lowtide, eventually};

#[tokio::test]
async fn names_follow_the_machines_and_others_records_stay() {
    let account = Account::open().await;
    let zone = account
        .aws("route53", "CreateHostedZone", json!({"Name": "example.test", "CallerReference": "1"}))
        .await;
    let zone = zone["HostedZone"]["Id"].as_str().unwrap().trim_start_matches("/hostedzone/");
    let theirs = json!({"Name": "web.example.test", "Type": "A", "SetIdentifier": "theirs", "MultiValueAnswer": true,
        "TTL": 60, "ResourceRecords": [{"Value": "127.0.0.99"}]});
    let batch = json!({"Changes": [{"Action": "CREATE", "ResourceRecordSet": theirs}]});
    account
        .aws(
            "route53",
            "ChangeResourceRecordSets",
            json!({"HostedZoneId": zone, "ChangeBatch": batch}),
        )
        .await;
    let records = async || {
        let reply =
            account.aws("route53", "ListResourceRecordSets", json!({"HostedZoneId": zone})).await;
        let sets = reply["ResourceRecordSets"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["SetIdentifier"].is_string());
        let mut lines: Vec<_> = sets
            .map(|it| {
                format!("{} {} {}", it["Name"], it["Type"], it["ResourceRecords"][0]["Value"])
                    .replace('"', "")
            })
            .collect();
        lines.sort();
        lines
    };
    let sets = json!([{"name": "Web.example.test."}, {"name": "ip.example.test", "usePublicIp": true},
        {"name": "dns.example.test", "usePublicDns": true}]);
    let inner = json!({"hostedZoneId": zone, "recordSetType": "cname", "recordSets": [{"name": "in.example.test"}]});
    let lowtide = Lowtide::start(&account).await;
    let id = lowtide
        .fleet(json!({
            "integrationRoute53": {"domains": [{"hostedZoneId": zone, "recordSets": sets}, inner]},
            "networkInterfaces": [{"deviceIndex": "0", "associatePublicIpAddress": true}],
        }))
        .await;
    account.control("reclaim", &lowtide.settled(&id).await[0]["InstanceId"]).await;
    lowtide.event("was taken back").await;
    let instance = lowtide.settled(&id).await.remove(0);
    let line = |head, key: &str| format!("{head} {}", instance[key].as_str().unwrap());
    let stranger = "web.example.test. A 127.0.0.99";
    let mut expected = vec![
        line("dns.example.test. CNAME", "PublicDnsName"),
        line("in.example.test. CNAME", "PrivateDnsName"),
        line("ip.example.test. A", "PublicIpAddress"),
        line("web.example.test. A", "PrivateIpAddress"),
        stranger.into(),
    ];
    expected.sort();
    assert_eq!(records().await, expected);
    lowtide.destroy(&id).await;
    assert_eq!(records().await, [stranger]);
}

#[tokio::test]
async fn an_elastic_address_passes_to_the_successor_and_is_never_stolen() {
    let account = Account::open().await;
    let address = account.aws("ec2", "AllocateAddress", json!({"Domain": "vpc"})).await;
    let holder = async || {
        account.aws("ec2", "DescribeAddresses", json!({})).await["Addresses"][0]["InstanceId"]
            .clone()
    };
    let held_by = async |instance: &Value| {
        eventually("the address", async || (holder().await == instance["InstanceId"]).then_some(()))
            .await
    };
    let lowtide = Lowtide::start(&account).await;
    let id = lowtide.fleet(json!({"elasticIps": [address["AllocationId"]]})).await;
    let first = lowtide.settled(&id).await.remove(0);
    held_by(&first).await;

    let rival = lowtide.fleet(json!({"elasticIps": [address["PublicIp"]]})).await;
    lowtide.settled(&rival).await;
    lowtide.destroy(&rival).await;
    assert_eq!(account.calls("AssociateAddress").await.len(), 1);

    account.control("notice", &first["InstanceId"]).await;
    lowtide.event("will be taken back").await;
    held_by(&lowtide.settled(&id).await[0]).await;
    lowtide.destroy(&id).await;
    assert!(holder().await.as_str().is_none_or(str::is_empty));
}
