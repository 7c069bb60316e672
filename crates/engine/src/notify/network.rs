//! Webhooks and e-mail over real sockets.

use std::{error::Error, fmt, net::SocketAddr, sync::Arc, time::Duration};

use async_trait::async_trait;
use lettre::{
    SmtpTransport, Transport,
    message::{Mailbox, header::ContentType},
};
use lowtide_model::is_off_limits;
use reqwest::{
    Client, Url,
    dns::{Addrs, Name, Resolve, Resolving},
    header::CONTENT_TYPE,
    redirect,
};
use tokio::{net::lookup_host, task::spawn_blocking};

use super::{Message, Messenger};
use crate::probe::cause;

const TIMEOUT: Duration = Duration::from_secs(15);
const OFF_LIMITS: &str = "its address is link-local or reserved, and nothing is sent there";

/// The mail server that e-mail goes through.
#[derive(Clone)]
pub struct MailSettings {
    transport: SmtpTransport,
    from: Mailbox,
}

impl MailSettings {
    /// `url` is `smtps://USER:PASSWORD@HOST`, or `smtp://` with `?tls=required` for STARTTLS. No error quotes it.
    pub fn new(url: &str, from: &str) -> Result<Self, String> {
        let unreadable =
            || "the mail server is given as smtps://USER:PASSWORD@HOST or smtp://HOST:PORT";
        let parsed = Url::parse(url).map_err(|_| unreadable())?;
        let is_encrypted = parsed.scheme() == "smtps"
            || parsed.query_pairs().any(|(key, value)| key == "tls" && value == "required");
        if parsed.password().is_some() && !is_encrypted {
            return Err("the mail server's password needs smtps://, or ?tls=required".into());
        }
        let transport = SmtpTransport::from_url(url).map_err(|_| unreadable())?;
        let from = from.parse().map_err(|_| format!("{from:?} is not an e-mail address"))?;
        Ok(Self { transport: transport.timeout(Some(TIMEOUT)).build(), from })
    }
}

impl fmt::Debug for MailSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "mail from {}", self.from)
    }
}

/// Talks to the very host that a webhook names: it follows no redirect and uses no proxy.
pub struct NetworkMessenger {
    http: Client,
    mail: Option<MailSettings>,
}

impl NetworkMessenger {
    pub fn new(mail: Option<MailSettings>) -> Result<Self, reqwest::Error> {
        let http = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .dns_resolver(Arc::new(Guard))
            .timeout(TIMEOUT)
            .user_agent("lowtide");
        Ok(Self { http: http.build()?, mail })
    }
}

#[async_trait]
impl Messenger for NetworkMessenger {
    async fn post(&self, url: &str, message: &Message) -> Result<(), String> {
        let request = self.http.post(admit_url(url)?).header(CONTENT_TYPE, "application/json");
        let request = request.header("lowtide-delivery", &message.id).body(message.body.clone());
        match request.send().await.map_err(|error| cause(&error.without_url()))?.status() {
            status if status.is_success() => Ok(()),
            status if status.is_redirection() => {
                Err(format!("status {}, and redirects are not followed", status.as_u16()))
            }
            status => Err(format!("status {}", status.as_u16())),
        }
    }

    async fn mail(&self, address: &str, message: &Message) -> Result<(), String> {
        let MailSettings { transport, from } = self.mail.clone().ok_or(
            "this server has no mail server; start it with LOWTIDE_SMTP_URL and LOWTIDE_MAIL_FROM",
        )?;
        let mail = lettre::Message::builder()
            .message_id(Some(format!("<{}@{}>", message.id, from.email.domain())))
            .from(from)
            .to(Mailbox::new(None, address.parse().map_err(|error| cause(&error))?))
            .subject(message.subject.replace(char::is_control, " "))
            .header(ContentType::TEXT_PLAIN)
            .body(message.body.clone())
            .map_err(|error| cause(&error))?;
        let sent = spawn_blocking(move || transport.send(&mail)).await;
        sent.map_err(|error| cause(&error))?.map(drop).map_err(|error| error.to_string())
    }
}

/// An address in a URL is never resolved, so it is judged here.
fn admit_url(url: &str) -> Result<Url, String> {
    let url = Url::parse(url).map_err(|error| error.to_string())?;
    let address = url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse().ok());
    if address.is_some_and(is_off_limits) { Err(OFF_LIMITS.into()) } else { Ok(url) }
}

/// Judges the very addresses that are then dialled, so a name cannot change in between.
struct Guard;

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move { admit(lookup_host((name.as_str(), 0)).await?.collect()) })
    }
}

fn admit(addresses: Vec<SocketAddr>) -> Result<Addrs, Box<dyn Error + Send + Sync>> {
    if addresses.iter().any(|it| is_off_limits(it.ip())) {
        return Err(OFF_LIMITS.into());
    }
    Ok(Box::new(addresses.into_iter()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_local_address_is_refused_however_it_is_written_or_found() {
        for host in ["169.254.0.7", "0xa9fe0007", "2851995655", "[::ffff:169.254.0.7]", "[fe80::7]"]
        {
            assert_eq!(admit_url(&format!("http://{host}/")).unwrap_err(), OFF_LIMITS);
        }
        let found =
            |addresses: &[&str]| admit(addresses.iter().map(|it| it.parse().unwrap()).collect());
        assert!(found(&["127.0.0.1:0", "169.254.0.7:0"]).is_err());
        assert!(found(&["127.0.0.1:0"]).is_ok());
    }

    #[test]
    fn a_mail_password_is_neither_sent_in_the_clear_nor_shown() {
        let settings = |url| MailSettings::new(url, "lowtide@example.com");
        for url in [
            "smtp://me:hunter2@localhost",
            "smtp://me:hunter2@localhost?tls=opportunistic",
            "hunter2",
        ] {
            assert!(!settings(url).unwrap_err().contains("hunter2"));
        }
        assert!(
            !format!("{:?}", settings("smtps://me:hunter2@localhost").unwrap()).contains("hunter2")
        );
    }
}
