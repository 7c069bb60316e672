//! Webhooks and e-mail, against servers on loopback.

use lowtide_engine::{MailSettings, Message, Messenger, NetworkMessenger};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

fn message() -> Message {
    let (subject, body) = ("hi\r\nBcc: b@example.com".into(), "one\r\n.\r\nQUIT\r\nend".into());
    Message { id: "sub-1-7".into(), subject, body }
}

/// Answers one request, and gives what it was.
async fn answer(listener: &TcpListener, head: &str) -> String {
    let (mut socket, _) = listener.accept().await.unwrap();
    let mut request = Vec::new();
    while !request.ends_with(b"end") {
        assert_ne!(socket.read_buf(&mut request).await.unwrap(), 0);
    }
    let reply = format!("HTTP/1.1 {head}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n");
    socket.write_all(reply.as_bytes()).await.unwrap();
    String::from_utf8(request).unwrap()
}

#[tokio::test]
async fn a_webhook_is_posted_follows_no_redirect_and_keeps_its_url_out_of_errors() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://localhost:{}/hunter2", listener.local_addr().unwrap().port());
    let (messenger, message) = (NetworkMessenger::new(None).unwrap(), message());
    let (sent, request) =
        tokio::join!(messenger.post(&url, &message), answer(&listener, "204 Fine"));
    assert_eq!(sent, Ok(()));
    assert!(
        request.starts_with("POST /hunter2 ") && request.contains("lowtide-delivery: sub-1-7\r\n")
    );

    let redirect = answer(&listener, "307 Moved\r\nlocation: /elsewhere");
    let (sent, _) = tokio::join!(messenger.post(&url, &message), redirect);
    assert_eq!(sent.unwrap_err(), "status 307, and redirects are not followed");

    let hang_up = async { drop(listener.accept().await) };
    let (sent, ()) = tokio::join!(messenger.post(&url, &message), hang_up);
    assert!(!sent.unwrap_err().contains("hunter2"));
}

#[tokio::test]
async fn text_in_an_email_adds_no_header_and_no_command() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("smtp://{}", listener.local_addr().unwrap());
    let settings = MailSettings::new(&url, "lowtide@example.com").unwrap();
    let (messenger, message) = (NetworkMessenger::new(Some(settings)).unwrap(), message());
    let serve = async {
        let (input, mut output) = listener.accept().await.unwrap().0.into_split();
        let (mut lines, mut commands, mut mail) =
            (BufReader::new(input).lines(), Vec::new(), Vec::new());
        output.write_all(b"220 ready\r\n").await.unwrap();
        while let Ok(Some(command)) = lines.next_line().await {
            if command == "DATA" {
                output.write_all(b"354 go on\r\n").await.unwrap();
                while let Some(line) = lines.next_line().await.unwrap().filter(|it| it != ".") {
                    mail.push(line);
                }
            }
            commands.push(command);
            let _ = output.write_all(b"250 fine\r\n").await;
        }
        (commands, mail)
    };
    let (sent, (commands, mail)) = tokio::join!(messenger.mail("a@example.com", &message), serve);
    assert_eq!(sent, Ok(()));
    assert_eq!(
        commands[1..4],
        ["MAIL FROM:<lowtide@example.com>", "RCPT TO:<a@example.com>", "DATA"]
    );
    assert!(!mail.iter().any(|line| line.starts_with("Bcc")), "{mail:?}");
    assert!(mail.contains(&"end".into()), "{mail:?}");

    let unset = NetworkMessenger::new(None).unwrap().mail("a@example.com", &message).await;
    assert!(unset.unwrap_err().contains("LOWTIDE_SMTP_URL"));
}
