//! `dlight dap`: the debug adapter, on stdin and stdout.

use std::process::ExitCode;

use anyhow::Context;
use dlight_record::control::{self, Order};

pub fn run() -> anyhow::Result<ExitCode> {
    let dlight = std::env::current_exe().context("cannot find dlight's own program")?;
    let ask = |name: &str, command: &str| match command {
        "stop" => control::send(name, Order::Stop).map(|()| String::new()),
        _ => control::ask(name, command),
    };
    dlight_dap::serve(dlight_dap::Recorders { dlight, ask });
    Ok(ExitCode::SUCCESS)
}
