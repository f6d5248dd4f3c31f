//! Serves the page to a browser: the document and a WebSocket, on loopback and behind a token.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Command, Stdio};
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{Message, WebSocket};
use axum::extract::{ConnectInfo, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use crate::{Document, Page, guard};

pub struct Site {
    page: Arc<Page>,
    token: String,
    port: u16,
}

/// The largest request is the page's preferences.
const REQUEST_LIMIT: usize = 4 << 20;

impl Site {
    /// Serves for as long as the runtime runs, and returns the page's address. Port 0 is any free one.
    pub async fn start(page: Arc<Page>, port: u16) -> io::Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let site = Self { page, token: guard::secret()?, port: listener.local_addr()?.port() };
        let url = format!("http://127.0.0.1:{}/{}", site.port, site.token);
        let router = Router::new().fallback(get(enter)).with_state(Arc::new(site));
        // Small answers would otherwise wait for the browser's acknowledgement of the one before.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        tokio::spawn(
            axum::serve(listener, router.into_make_service_with_connect_info::<SocketAddr>()).into_future(),
        );
        Ok(url)
    }
}

/// Does not wait for it. The address has been printed or answered by now, so a failure is no error.
pub fn open_in_browser(url: &str) {
    let url = url.to_owned();
    std::thread::spawn(move || {
        let opener = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or("xdg-open".into());
        Command::new(opener)
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
    });
}

/// There is one address, which gives the document or becomes the WebSocket.
async fn enter(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    uri: Uri,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Response {
    let host = match guard::admit(&site.token, uri.path().trim_matches('/'), &headers) {
        Ok(_) if guard::is_another_users(site.port, peer.port()) => {
            return (StatusCode::FORBIDDEN, "This page belongs to another user.").into_response();
        }
        Ok(host) => host,
        Err(reason) => return (StatusCode::FORBIDDEN, reason).into_response(),
    };
    if let Ok(upgrade) = upgrade {
        let page = site.page.clone();
        return upgrade.max_message_size(REQUEST_LIMIT).on_upgrade(|socket| converse(page, socket));
    }
    let Ok(Document { html, policy }) = Document::connecting_to(&format!("ws://{host}")) else {
        return (StatusCode::INTERNAL_SERVER_ERROR, "The system gives no random numbers.").into_response();
    };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, &*format!("{policy}; frame-ancestors 'none'")),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, Html(html)).into_response()
}

async fn converse(page: Arc<Page>, mut socket: WebSocket) {
    let (mut notices, mut answers) = (page.notices.subscribe(), JoinSet::new());
    loop {
        let outgoing = tokio::select! {
            incoming = socket.recv() => match incoming {
                Some(Ok(Message::Text(text))) => {
                    answers.spawn(page.reply(serde_json::from_str(&text).unwrap_or(Value::Null)));
                    continue;
                }
                Some(Ok(_)) => continue,
                _ => return,
            },
            Some(Ok(reply)) = answers.join_next() => reply,
            // One that has fallen behind learns that something changed, which is all that it needs.
            notice = notices.recv() => json!(notice.unwrap_or_default()),
        };
        if socket.send(outgoing.to_string().into()).await.is_err() {
            return;
        }
    }
}
