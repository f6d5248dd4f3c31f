// The top bar: the target, the instruments, Record and Stop, and the summary of a live run.

import { useSignal } from "@preact/signals";
import { colouring } from "../colours";
import { NavigatorButton } from "../compare/Navigator";
import { Chip } from "../controls/choices";
import { drag, keys } from "../controls/gestures";
import { Icon, Swatch, Tool } from "../controls/icons";
import { hideTip, moveFocus, openMenu, openPanel, showTip } from "../controls/popup";
import { act, activity, experiment, toggled } from "../session";
import { count, fileName, moment } from "../words";
import { CounterList, ProcessList } from "./pickers";
import {
  addInstrument,
  commandLine,
  counters,
  instruments,
  record,
  refreshSetup,
  removeInstrument,
  setup,
} from "./setup";

export function ExperimentBar() {
  const isIdle = activity.value === "idle";
  const openInstruments = (event: MouseEvent) => {
    refreshSetup();
    openPanel(event, "Instruments", <InstrumentList />);
  };
  return (
    <header class="bar">
      {isIdle ? (
        <button type="button" class="primary record" onClick={() => record()}>
          Record
        </button>
      ) : (
        <button type="button" class="primary stop" onClick={() => act("order", "stop")}>
          Stop
        </button>
      )}
      {!isIdle && activity.value !== "building" && <Orders />}
      <Target disabled={!isIdle} />
      <Tool
        icon="attach"
        label="Attach to a process"
        disabled={!isIdle}
        onClick={(event) => openPanel(event, "Processes", <ProcessList />)}
      />
      <fieldset
        class="instruments takes-instruments"
        aria-label="Instruments to record with"
        disabled={!isIdle}
      >
        {instruments.value.map((name) => (
          <Chip key={name} text={name} remove={() => removeInstrument(name)} />
        ))}
        {counters.value.map((name) => (
          <Chip key={name} text={name} remove={() => (counters.value = toggled(counters.value, name))} />
        ))}
        <button type="button" class="plain" onClick={openInstruments}>
          <Icon name="add" />
          Instruments
        </button>
      </fieldset>
      <RunSummary />
      <NavigatorButton />
    </header>
  );
}

function Orders() {
  return (
    <>
      {activity.value === "paused" ? (
        <Tool icon="resume" label="Resume" onClick={() => act("order", "resume")} />
      ) : (
        <Tool icon="pause" label="Pause" onClick={() => act("order", "pause")} />
      )}
      <Tool icon="snapshot" label="Take a snapshot" onClick={() => act("order", "snapshot")} />
    </>
  );
}

function Target({ disabled }: { disabled: boolean }) {
  const targets = setup.value?.targets ?? [];
  const choose = (line: string) => {
    commandLine.value = line;
    document.querySelector<HTMLElement>(".target input")?.focus();
  };
  return (
    <div class="target">
      <input
        type="text"
        aria-label="Target"
        placeholder="A target or program, and its arguments"
        spellcheck={false}
        disabled={disabled}
        value={commandLine}
        onFocus={refreshSetup}
        onInput={(event) => {
          commandLine.value = event.currentTarget.value;
        }}
        onKeyDown={keys({ Enter: () => record() })}
      />
      <Tool
        icon="down"
        label="Select target"
        disabled={disabled || targets.length === 0}
        onClick={(event) =>
          openMenu(
            event,
            targets.map(([line, note]) => [line, () => choose(line), note]),
          )
        }
      />
    </div>
  );
}

function InstrumentList() {
  const dragged = useSignal(false);
  const carry = (start: PointerEvent, name: string) =>
    drag(start, {
      move: (_dx, _dy, event) => {
        dragged.value = true;
        showTip(event, `Add ${name}`);
      },
      drop: ({ clientX, clientY }) =>
        document.elementFromPoint(clientX, clientY)?.closest(".takes-instruments") && addInstrument(name),
      end: () => {
        dragged.value = false;
        hideTip();
      },
    });
  return (
    <div class={`instrument-list ${dragged.value ? "dragging" : ""}`} role="menu" onKeyDown={moveFocus}>
      {setup.value?.instruments.map(([name, description]) => (
        <button
          key={name}
          type="button"
          role="menuitemcheckbox"
          aria-checked={instruments.value.includes(name)}
          onPointerDown={(event) => carry(event, name)}
          onDblClick={() => addInstrument(name)}
          onKeyDown={keys({ Enter: () => addInstrument(name), Delete: () => removeInstrument(name) })}
        >
          <b>{name}</b>
          <span class="quiet">{description}</span>
        </button>
      ))}
      <button
        type="button"
        role="menuitem"
        onClick={(event) => openPanel(event, "Counters", <CounterList />)}
      >
        <b>Choose counters…</b>
      </button>
      <p class="quiet">Double-click one, press Enter, or drag it to the timeline.</p>
    </div>
  );
}

function RunSummary() {
  const shown = experiment.value;
  if (activity.value === "building") {
    return (
      <output class="summary" aria-label="Run summary">
        <b>Building…</b>
      </output>
    );
  }
  if (!shown) return <output class="summary">{activity.value !== "idle" && "Starting…"}</output>;
  return (
    <output class="summary" aria-label="Run summary" aria-live="off">
      {activity.value === "idle" ? (
        <span title={shown.path}>{fileName(shown.path)}</span>
      ) : (
        <b class={activity.value}>{activity.value === "paused" ? "Paused" : "Recording"}</b>
      )}
      <span>{moment(shown.duration, shown.duration < 1e9 ? 1e6 : 1e8)}</span>
      <span>{count(shown.threads, "thread")}</span>
      {shown.threadStates.map(([state, threads]) => (
        <span key={state}>
          <Swatch colour={colouring.value(state)} /> {count(threads)} {state}
        </span>
      ))}
    </output>
  );
}
