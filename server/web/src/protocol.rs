//! What the page asks and is told. Its TypeScript types are made from these. Times are nanoseconds.

mod analysis;
mod comparing;
mod session;
mod timeline;

use std::path::Path;

use dlight_workbench::navigator::{Filing, Listing};
use dlight_workbench::processes::Process;
use dlight_workbench::{BaselineChoice, Order, Scope};
use serde::{Deserialize, Serialize};
use ts_rs::TS;

pub use self::analysis::*;
pub use self::comparing::*;
pub use self::session::*;
pub use self::timeline::*;

macro_rules! requests {
    ($($(#[$doc:meta])* $method:ident($params:ty) -> $answer:ty;)*) => {
        #[derive(Deserialize)]
        #[serde(tag = "method", content = "params", rename_all = "camelCase")]
        pub enum Request {
            $($method($params),)*
        }

        /// Each method's parameters and answer.
        #[derive(TS)]
        #[ts(rename_all = "camelCase")]
        #[expect(non_snake_case, dead_code, reason = "it exists to be turned into TypeScript")]
        struct Methods {
            $($(#[$doc])* $method: ($params, $answer),)*
        }
    };
}

requests! {
    State(()) -> State;
    Setup(()) -> Setup;
    Processes(()) -> Vec<Process>;
    Counters(()) -> Vec<String>;
    Record(Wish) -> ();
    Order(Order) -> ();
    /// An instrument's text: as recorded, else as it is now.
    Dlet(String) -> String;
    Scope(Scope) -> ();
    Metric(String) -> ();
    /// Answers whether an editor shows it.
    Reveal(Place) -> bool;
    Overview(()) -> Overview;
    Lanes(()) -> Lanes;
    Strip(StripQuery) -> Strip;
    Event(EventQuery) -> Option<EventDetails>;
    Table(TableQuery) -> Table;
    /// The same rows as tab-separated text.
    Copy(TableQuery) -> String;
    Row(RowQuery) -> Option<Vec<Figures>>;
    Function(FunctionQuery) -> Option<FunctionDetails>;
    Flame(FlameQuery) -> Flame;
    Graph(GraphQuery) -> Graph;
    Changes(ChangesQuery) -> Option<Changes>;
    Experiments(()) -> Vec<Listing>;
    Open(String) -> ();
    Baseline(BaselineChoice) -> ();
    File(Filing) -> ();
    /// What the page last asked to have remembered.
    Preferences(()) -> String;
    Remember(String) -> ();
}

/// Says that the state may have changed.
#[derive(Clone, Default, Serialize, TS)]
pub struct Notice {
    pub failure: Option<String>,
}

/// Writes the types into a folder, with an `index.ts` that exports them all.
pub fn export_types(folder: &Path) -> Result<(), ts_rs::ExportError> {
    let _ = std::fs::remove_dir_all(folder);
    let config = ts_rs::Config::new().with_large_int("number").with_out_dir(folder);
    Methods::export_all(&config)?;
    Notice::export_all(&config)?;
    let mut index = String::new();
    for entry in std::fs::read_dir(folder)? {
        index += &format!(
            "export type * from {:?};\n",
            Path::new(".").join(entry?.file_name()).with_extension("")
        );
    }
    Ok(std::fs::write(folder.join("index.ts"), index)?)
}
