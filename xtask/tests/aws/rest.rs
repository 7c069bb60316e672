//! The client's REST-XML protocol.

use lowtide_drivers::aws::client::{
    Rest,
    service::{ROUTE_53, S3},
    xml_text,
};
use reqwest::Method;
use serde_json::json;

use crate::rig::Account;

#[tokio::test]
async fn a_users_text_survives_a_path_a_query_and_a_body() {
    const TEXT: &str = "a b&c+<é>*~";
    let account = Account::open().await;
    let client = account.driver().client;
    let bucket = format!("rest-{}", account.id);
    account.aws("s3", "CreateBucket", json!({"Bucket": bucket})).await;
    let put = Rest::new(Method::PUT, [&*bucket, TEXT]).body("text/plain", "hello");
    client.rest(&S3.write("PutObject"), put).await.unwrap();
    let list = Rest::new(Method::GET, [&*bucket]).query("list-type", "2").query("prefix", "a b&");
    let listed = client.rest(&S3.read("ListObjectsV2"), list).await.unwrap();
    assert_eq!(listed.each("Contents").map(|it| it.str("Key")).collect::<Vec<_>>(), [Some(TEXT)]);

    let body = format!(
        "<CreateHostedZoneRequest xmlns=\"https://route53.amazonaws.com/doc/2013-04-01/\">\
         <Name>rig.test</Name><CallerReference>once</CallerReference>\
         <HostedZoneConfig><Comment>{}</Comment></HostedZoneConfig></CreateHostedZoneRequest>",
        xml_text(TEXT)
    );
    let create = Rest::new(Method::POST, ["2013-04-01", "hostedzone"]).body("text/xml", body);
    let zone = client.rest(&ROUTE_53.write("CreateHostedZone"), create).await.unwrap();
    assert_eq!(zone.str("HostedZone/Config/Comment"), Some(TEXT));
    let missing = Rest::new(Method::GET, ["2013-04-01", "hostedzone", "Z0"]);
    let failure = client.rest(&ROUTE_53.read("GetHostedZone"), missing).await.unwrap_err();
    assert!(failure.is("NoSuchHostedZone"), "{failure}");
}
