//! Hands each of the page's requests to the workbench, and tells open pages of changes.

use std::sync::{Arc, Mutex, PoisonError};

use dlight_workbench::{Event, Handle, Launch, Workbench, preferences, processes};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{broadcast, mpsc, oneshot};

use crate::answers::{self, Refusal, Sheets};
use crate::protocol::{Notice, Request};

pub struct Page {
    pub(crate) notices: broadcast::Sender<Notice>,
    workbench: Handle,
    terminal: Option<mpsc::UnboundedSender<Launch>>,
    sheets: Arc<Mutex<Sheets>>,
}

/// Carries a workbench's events to the pages that are open on it.
#[derive(Clone)]
pub struct Notices(broadcast::Sender<Notice>);

type Answer = Result<Value, Refusal>;

impl Default for Notices {
    fn default() -> Self {
        Self(broadcast::Sender::new(16))
    }
}

impl Notices {
    pub fn pass_on(&self, event: &Event) {
        let failure = match event {
            Event::Status(_) | Event::Changed | Event::Picked => None,
            Event::Failure(error) => Some(error.to_string()),
            _ => return,
        };
        let _ = self.0.send(Notice { failure });
    }
}

impl Page {
    /// Recorders go to `terminal` to be started, if there is one.
    pub fn new(workbench: Handle, notices: Notices, terminal: Option<mpsc::UnboundedSender<Launch>>) -> Self {
        Self { notices: notices.0, workbench, terminal, sheets: Arc::default() }
    }

    /// Turns `{id, method, params}` into `{id, answer}` or `{id, error}`. The work is queued at once, so
    /// requests are carried out in their order.
    pub fn reply(&self, message: Value) -> impl Future<Output = Value> + use<> {
        let (sender, answered) = oneshot::channel::<Answer>();
        match Request::deserialize(&message) {
            Ok(request) => self.queue(request, sender),
            Err(cause) => drop(sender.send(Err(cause.into()))),
        }
        async move {
            match answered.await.unwrap_or(Err(Refusal::Broken)) {
                Ok(answer) => Value::from_iter([("id", message["id"].clone()), ("answer", answer)]),
                Err(refusal) => json!({ "id": message["id"], "error": refusal.to_string() }),
            }
        }
    }

    fn queue(&self, request: Request, sender: oneshot::Sender<Answer>) {
        let (terminal, sheets) = (self.terminal.clone(), self.sheets.clone());
        self.workbench.send(move |workbench| match request {
            Request::Order(order) => {
                workbench.order(order, |done| drop(sender.send(encode(done.map_err(Into::into)))));
            }
            request => {
                let sheets = &mut sheets.lock().unwrap_or_else(PoisonError::into_inner);
                let _ = sender.send(answer(workbench, sheets, terminal, request));
            }
        });
    }
}

fn answer(
    workbench: &mut Workbench,
    sheets: &mut Sheets,
    terminal: Option<mpsc::UnboundedSender<Launch>>,
    request: Request,
) -> Answer {
    use answers::*;
    match request {
        Request::State(()) => encode(Ok(summary::state(workbench))),
        Request::Setup(()) => encode(recording::setup(workbench)),
        Request::Processes(()) => encode(Ok(processes::list(workbench.root()))),
        Request::Counters(()) => encode(workbench.counters().map_err(Into::into)),
        Request::Record(wish) => encode(recording::record(workbench, wish, terminal)),
        Request::Order(_) => Err(Refusal::Broken),
        Request::Dlet(name) => encode(recording::dlet(workbench, &name)),
        Request::Scope(scope) => encode(workbench.set_scope(scope).map_err(Into::into)),
        Request::Metric(name) => encode(workbench.choose_metric(&name).map_err(Into::into)),
        Request::Reveal(place) => encode(place.line(&view(workbench)?).map(|line| workbench.reveal(line))),
        Request::Overview(()) => encode(sheets.overview(workbench)),
        Request::Lanes(()) => encode(Ok(timeline::lanes(&mut view(workbench)?))),
        Request::Strip(query) => encode(Ok(timeline::strip(&mut view(workbench)?, query))),
        Request::Event(query) => encode(timeline::pick(workbench, query)),
        Request::Table(query) => encode(sheets.table(workbench, &query)),
        Request::Copy(query) => encode(sheets.copy(workbench, &query)),
        Request::Row(query) => encode(sheets.row(workbench, &query)),
        Request::Function(query) => encode(Ok(calls::function(&view(workbench)?, query))),
        Request::Flame(query) => encode(comparing::flame(workbench, &query)),
        Request::Graph(query) => encode(comparing::graph(workbench, &query)),
        Request::Changes(query) => encode(comparing::changes(workbench, &query)),
        Request::Experiments(()) => encode(Ok(workbench.experiments())),
        Request::Open(path) => encode(workbench.open(path.as_ref()).map_err(Into::into)),
        Request::Baseline(choice) => encode(workbench.set_baseline(choice).map_err(Into::into)),
        Request::File(filing) => encode(workbench.file(filing).map(drop).map_err(Into::into)),
        Request::Preferences(()) => encode(Ok(preferences::load())),
        Request::Remember(text) => encode(preferences::save(&text).map_err(Into::into)),
    }
}

fn encode(answer: Result<impl Serialize, Refusal>) -> Answer {
    Ok(serde_json::to_value(answer?)?)
}
