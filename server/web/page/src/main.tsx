// The page's frame: the experiment bar, the timeline, the views and the details.

import "./style/base.css";
import "./style/bars.css";
import "./style/timeline.css";
import "./style/views.css";
import "./style/pictures.css";
import "./style/compare.css";
import { effect, signal } from "@preact/signals";
import { render } from "preact";
import { ExperimentBar } from "./bar/ExperimentBar";
import { ActiveFilters } from "./bar/Filters";
import { followExperiment } from "./bar/setup";
import { connect, isWaiting, link } from "./connection";
import { Empty } from "./controls/choices";
import { clamp, Divider } from "./controls/gestures";
import { Icon, Tool } from "./controls/icons";
import { Floating } from "./controls/popup";
import { Details } from "./Details";
import { preferences, recall } from "./preferences";
import { activity, cleared, experiment, failure, hear, state } from "./session";
import { reset, Timeline } from "./timeline/Timeline";
import { View, ViewBar } from "./views/Views";
import { fileName } from "./words";

const isReady = signal(false);
const pageWidth = signal(innerWidth);
addEventListener("resize", () => (pageWidth.value = innerWidth));

function Page() {
  return (
    <>
      {link.value === "lost" && (
        <div class="banner" role="alert">
          <Icon name="warning" />
          The connection to dlight is lost; trying again. If dlight has ended, start it and open its new
          address.
        </div>
      )}
      {isReady.value && state.value ? <Workspace /> : <Empty>{link.value !== "lost" && "Loading…"}</Empty>}
      <Progress />
      <Floating />
    </>
  );
}

/** Fades in only when the wait is long enough to be noticed. */
function Progress() {
  return isWaiting.value ? <i class="progress" /> : null;
}

function Workspace() {
  const shown = experiment.value;
  const width = preferences.detailsWidth.value || Math.round(clamp(pageWidth.value * 0.27, 200, 340));
  return (
    <>
      <ExperimentBar />
      {failure.value && (
        <div class="banner failure" role="alert">
          <Icon name="warning" />
          <span>{failure.value}</span>
          <Tool icon="close" label="Dismiss" onClick={() => (failure.value = null)} />
        </div>
      )}
      <Timeline />
      {shown ? (
        <>
          <ViewBar experiment={shown} />
          <ActiveFilters />
          <div class="lower">
            <View key={shown.id} />
            <Divider
              label="Width of the details"
              pane="right"
              size={width}
              least={1}
              resize={(size) => (preferences.detailsWidth.value = size)}
            />
            <Details width={width} />
          </div>
        </>
      ) : (
        <Welcome />
      )}
    </>
  );
}

function Welcome() {
  const kept = state.value?.experiment;
  if (activity.value !== "idle") return <Empty>Waiting for the first events…</Empty>;
  return (
    <Empty>
      <h2>Ready to record</h2>
      <p>Type a program and its arguments above, add instruments, and press Record.</p>
      {kept && (
        <button type="button" class="link" onClick={() => (cleared.value = null)}>
          Show {fileName(kept.path)} again
        </button>
      )}
    </Empty>
  );
}

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement;
  if (event.ctrlKey && event.altKey && event.key.toLowerCase() === "r") reset();
  else if (event.key === "/" && !isTyping) document.querySelector<HTMLElement>("input[type=search]")?.focus();
  else return;
  event.preventDefault();
});

effect(() => {
  document.title = experiment.value ? `${fileName(experiment.value.path)} – dlight` : "dlight";
});

let isFirstContact = true;
connect((notice) => {
  hear(notice);
  if (!isFirstContact) return;
  isFirstContact = false;
  followExperiment();
  recall().then(() => (isReady.value = true));
});
render(<Page />, document.body.appendChild(Object.assign(document.createElement("div"), { id: "page" })));
