//! A small editor: starts the server, answers its requests, and keeps all that it said.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use lsp_types::Url;
use serde_json::{Value, json};

pub const DLIGHT: &str = env!("CARGO_BIN_EXE_dlight");
/// Only so that a test that fails also ends.
const PATIENCE: Duration = Duration::from_secs(180);

pub struct Client {
    pub root: PathBuf,
    pub capabilities: Value,
    /// By method: the `result` or `error` member of the reply to the server's requests.
    pub replies: HashMap<&'static str, Value>,
    server: Child,
    input: Option<ChildStdin>,
    output: Receiver<Value>,
    /// Notifications and requests that no test has taken yet.
    heard: Vec<Value>,
    sent: u64,
}

/// What VS Code and Neovim declare, less the terminal.
pub fn with_plugin() -> Value {
    json!({
        "workspace": { "inlayHint": { "refreshSupport": true }, "codeLens": { "refreshSupport": true } },
        "window": { "workDoneProgress": true, "showMessage": {} },
        "experimental": { "dlightClient": true },
    })
}

/// Free of the user's dlets, and of the folders of the build that runs these tests.
pub fn dlight(root: &Path) -> Command {
    let mut command = Command::new(DLIGHT);
    command.current_dir(root).env("XDG_CONFIG_HOME", root.with_file_name("no-configuration"));
    command.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_BUILD_BUILD_DIR");
    command
}

pub fn uri(path: &Path) -> String {
    Url::from_file_path(path).unwrap().into()
}

/// One member of each item of a list.
pub fn each(list: &Value, pointer: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}

impl Client {
    pub fn start(root: &Path, capabilities: Value) -> Self {
        Self::start_with(root, json!({ "rootUri": uri(root), "capabilities": capabilities }))
    }

    /// With these parameters of `initialize`.
    pub fn start_with(root: &Path, parameters: Value) -> Self {
        let mut command = dlight(root);
        command.arg("lsp").current_dir("/");
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, output) = mpsc::channel();
        let mut stream = BufReader::new(server.stdout.take().unwrap());
        std::thread::spawn(move || {
            std::iter::from_fn(|| read(&mut stream)).try_for_each(|message| sender.send(message))
        });
        let mut client = Self {
            root: root.to_owned(),
            capabilities: Value::Null,
            replies: HashMap::from([("window/showDocument", json!({ "result": { "success": true } }))]),
            input: server.stdin.take(),
            server,
            output,
            heard: vec![],
            sent: 0,
        };
        let answer = client.ask("initialize", parameters);
        client.capabilities = answer["capabilities"].clone();
        client.notify("initialized", json!({}));
        client.next("dlight/status");
        client
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    pub fn try_ask(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.sent += 1;
        self.send(json!({ "id": self.sent, "method": method, "params": params }));
        let deadline = Instant::now() + PATIENCE;
        loop {
            let message = self.receive(deadline, method);
            if message.get("method").is_none() && message["id"] == self.sent {
                return message["error"]["message"]
                    .as_str()
                    .map_or(Ok(message["result"].clone()), |text| Err(text.into()));
            }
        }
    }

    pub fn ask(&mut self, method: &str, params: Value) -> Value {
        self.try_ask(method, params).unwrap()
    }

    pub fn command(&mut self, name: &str, argument: Value) -> Result<Value, String> {
        self.try_ask("workspace/executeCommand", json!({ "command": name, "arguments": [argument] }))
    }

    /// Carries out a lens's or a code action's command.
    pub fn click(&mut self, item: &Value) {
        self.ask("workspace/executeCommand", item["command"].clone());
    }

    /// Takes the parameters of the first message of this method, waiting for one if need be.
    pub fn next(&mut self, method: &str) -> Value {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(index) = self.heard.iter().position(|message| message["method"] == method) {
                return self.heard.remove(index)["params"].take();
            }
            self.receive(deadline, method);
        }
    }

    pub fn next_where(&mut self, method: &str, holds: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.next(method)).find(holds).unwrap()
    }

    pub fn message(&mut self) -> String {
        self.next("window/showMessage")["message"].as_str().unwrap().to_owned()
    }

    /// The messages not taken yet, up to one that this provokes.
    pub fn other_messages(&mut self) -> Vec<String> {
        self.heard.retain(|message| message["method"] != "dlight/status");
        self.command("dlight.toggle", json!({})).unwrap();
        self.next_where("dlight/status", |status| status["showing"] == false);
        self.command("dlight.toggle", json!({})).unwrap();
        let messages = self.heard.extract_if(.., |message| message["method"] == "window/showMessage");
        messages.map(|message| message["params"]["message"].to_string()).collect()
    }

    pub fn await_state(&mut self, state: &str) -> Value {
        self.next_where("dlight/status", |status| status["state"] == state)
    }

    /// Asks again after each `dlight/changed`, as an editor does.
    pub fn await_hints(&mut self, file: &str, holds: impl Fn(&[String]) -> bool) -> Vec<String> {
        loop {
            let hints = self.hints(file);
            if holds(&hints) {
                return hints;
            }
            self.next("dlight/changed");
        }
    }

    pub fn document(&self, file: &str) -> Value {
        json!({ "uri": uri(&self.root.join(file)) })
    }

    pub fn open(&mut self, file: &str, text: &str) {
        let document =
            json!({ "uri": uri(&self.root.join(file)), "languageId": "c", "version": 1, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": document }));
    }

    pub fn edit(&mut self, file: &str, from: [u32; 2], to: [u32; 2], text: &str) {
        let document = json!({ "uri": uri(&self.root.join(file)), "version": 2 });
        let change = json!({ "range": range(from, to), "text": text });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": [change] }),
        );
    }

    pub fn hints_in(&mut self, file: &str, from: [u32; 2], to: [u32; 2]) -> Value {
        self.ask(
            "textDocument/inlayHint",
            json!({ "textDocument": self.document(file), "range": range(from, to) }),
        )
    }

    /// Each as `LINE: LABEL`, with lines counted from 1 as in the fixtures.
    pub fn hints(&mut self, file: &str) -> Vec<String> {
        let hints = self.hints_in(file, [0, 0], [1 << 30, 0]);
        numbered(&hints, "/position/line", "/label")
    }

    /// Those that show costs.
    pub fn lenses(&mut self, file: &str) -> Value {
        self.lenses_with(file, "dlight.showCallers")
    }

    pub fn record_lenses(&mut self, file: &str) -> Value {
        self.lenses_with(file, "dlight.record")
    }

    pub fn targets(&mut self) -> Vec<Value> {
        each(&self.ask("dlight/targets", json!({}))["targets"], "/name")
    }

    /// `line` counts from 1.
    pub fn hover(&mut self, file: &str, line: u32) -> Option<String> {
        let place =
            json!({ "textDocument": self.document(file), "position": { "line": line - 1, "character": 2 } });
        self.ask("textDocument/hover", place)["contents"]["value"].as_str().map(str::to_owned)
    }

    /// `line` counts from 1.
    pub fn actions(&mut self, file: &str, line: u32) -> Value {
        let (document, range) = (self.document(file), range([line - 1, 0], [line - 1, 0]));
        let params = json!({ "textDocument": document, "range": range, "context": { "diagnostics": [] } });
        self.ask("textDocument/codeAction", params)
    }

    pub fn close_input(&mut self) {
        self.input = None;
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        while self.output.recv_timeout(PATIENCE).is_ok() {}
        assert_eq!(
            self.output.try_recv(),
            Err(mpsc::TryRecvError::Disconnected),
            "the server is still running"
        );
        self.server.wait().unwrap()
    }

    fn lenses_with(&mut self, file: &str, command: &str) -> Value {
        let all = self.ask("textDocument/codeLens", json!({ "textDocument": self.document(file) }));
        all.as_array().unwrap().iter().filter(|lens| lens["command"]["command"] == command).cloned().collect()
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        let body = message.to_string();
        let framed = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        self.input.as_mut().unwrap().write_all(framed.as_bytes()).unwrap();
    }

    fn receive(&mut self, deadline: Instant, awaited: &str) -> Value {
        let message = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        let message = message.unwrap_or_else(|cause| {
            let told = self.heard.iter().filter(|message| message["method"].to_string().contains("Message"));
            panic!("no {awaited}: {cause}; heard {:#}", told.cloned().collect::<Value>())
        });
        if let Some(method) = message["method"].as_str() {
            if let Some(id) = message.get("id") {
                let mut reply = self.replies.get(method).cloned().unwrap_or(json!({ "result": null }));
                reply["id"] = id.clone();
                self.send(reply);
            }
            self.heard.push(message.clone());
        }
        message
    }
}

impl Drop for Client {
    /// The end of its input makes the server stop its recorder.
    fn drop(&mut self) {
        self.close_input();
        while self.output.recv_timeout(PATIENCE).is_ok() {}
        let _ = (self.server.kill(), self.server.wait());
    }
}

pub fn numbered(list: &Value, line: &str, label: &str) -> Vec<String> {
    let pairs = each(list, line).into_iter().zip(each(list, label));
    pairs
        .map(|(line, label)| format!("{}: {}", line.as_u64().unwrap() + 1, label.as_str().unwrap()))
        .collect()
}

fn range(from: [u32; 2], to: [u32; 2]) -> Value {
    json!({ "start": { "line": from[0], "character": from[1] }, "end": { "line": to[0], "character": to[1] } })
}

fn read(stream: &mut impl BufRead) -> Option<Value> {
    let mut header = String::new();
    stream.read_line(&mut header).ok().filter(|&size| size > 0)?;
    let size = header.trim().strip_prefix("Content-Length: ").expect("only the protocol is on stdout");
    let mut body = vec![0; size.parse::<usize>().unwrap() + 2];
    stream.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).unwrap())
}
