//! `dlight view`: serves the page until it is interrupted.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use dlight_web::{Notices, Page, Site};
use dlight_workbench::{Event, Handle, workspace};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

#[derive(clap::Args)]
pub struct Args {
    /// The experiment to show. Without it, the workspace's newest, or none until you record.
    file: Option<PathBuf>,
    /// Only print the page's address.
    #[arg(long)]
    no_open: bool,
    /// The port on 127.0.0.1, for forwarding it; any free one by default.
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(args))?;
    Ok(ExitCode::SUCCESS)
}

async fn serve(Args { file, no_open, port }: Args) -> anyhow::Result<()> {
    let dlight = std::env::current_exe().context("cannot find dlight's own program")?;
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let (root, notices) = (workspace::root(&here), Notices::default());
    let heard = notices.clone();
    let workbench = Handle::start(root.clone(), dlight, move |event| {
        heard.pass_on(&event);
        match event {
            Event::Output(text) => eprintln!("{text}"),
            Event::Failure(error) => {
                eprintln!("dlight: {}", dlight_analysis::format::escaped(&error.to_string(), |_| false))
            }
            _ => {}
        }
    });
    if let Some(file) = file {
        let (sender, opened) = oneshot::channel();
        workbench.send(move |workbench| drop(sender.send(workbench.open(&here.join(file)))));
        opened.await??;
    }
    workbench.seek_editor(&root);

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hang_up = signal(SignalKind::hangup())?;
    let page = Arc::new(Page::new(workbench.clone(), notices, None));
    let url = Site::start(page, port).await.with_context(|| format!("cannot listen on port {port}"))?;
    println!("{url}");
    if !no_open {
        eprintln!("Opening that address in a browser. Press Ctrl-C to stop serving it.");
        dlight_web::open_in_browser(&url);
    }
    tokio::select! {
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hang_up.recv() => {}
    }
    // A recording that the page started would otherwise go on unseen.
    let (sender, closed) = oneshot::channel();
    workbench.close(move || sender.send(()).unwrap_or_default());
    Ok(closed.await?)
}
