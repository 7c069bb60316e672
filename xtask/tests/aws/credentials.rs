//! Getting into an account.

use lowtide_cloud::Machines;
use lowtide_model::{AwsAccess, AwsRole};
use serde_json::{Value, json};

use crate::rig::Account;

/// Each call's operation and access key.
async fn callers(account: &Account) -> Vec<String> {
    let calls = account.control("calls", "*").await;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let calls =
        calls.as_array().unwrap().iter().map(|it| (text(&it["operation"]), text(&it["key"])));
    let wanted = calls.filter(|(name, _)| ["AssumeRole", "DescribeInstances"].contains(&&**name));
    wanted.map(|(name, key)| format!("{name} {key}")).collect()
}

#[tokio::test]
async fn a_profile_wins_over_the_environment_and_a_missing_one_is_named() {
    let account = Account::open().await;
    let list = async |profile: Option<&str>| {
        let access = AwsAccess { profile: profile.map(Into::into), ..account.access() };
        Account::driver_with(&access).ec2.list(&"us".into()).await
    };
    list(None).await.unwrap();
    list(Some("rig")).await.unwrap();
    let error = list(Some("prod")).await.unwrap_err().to_string();
    assert!(error.contains("the AWS profile `prod` gives no credentials"), "{error}");
    let expected = ["DescribeInstances AKIARIGHOST", "DescribeInstances AKIARIGPROFILE"];
    assert_eq!(callers(&account).await, expected);
}

#[tokio::test]
async fn a_role_is_assumed_with_its_external_id_and_again_when_it_expires() {
    let account = Account::open().await;
    account.configure(json!({"external_id": "hunter2"})).await;
    let driver = |external_id: &str| {
        let arn = format!("arn:aws:iam::{}:role/lowtide", account.id);
        let role = Some(AwsRole { arn, external_id: Some(external_id.into()) });
        Account::driver_with(&AwsAccess { role, ..account.access() }).ec2
    };
    let ec2 = driver("hunter2");
    ec2.list(&"us".into()).await.unwrap();
    account.configure(json!({"expired_keys": ["ASIA1"]})).await;
    ec2.list(&"us".into()).await.unwrap();
    assert_eq!(
        callers(&account).await,
        [
            "AssumeRole AKIARIGHOST",
            "DescribeInstances ASIA1",
            "DescribeInstances ASIA1",
            "AssumeRole AKIARIGHOST",
            "DescribeInstances ASIA2"
        ]
    );

    let error = driver("wrong-id").list(&"us".into()).await.unwrap_err().to_string();
    assert!(error.contains("cannot assume the role") && !error.contains("wrong-id"), "{error}");
}
