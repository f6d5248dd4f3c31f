// The functions or lines of the experiment on show, beside the baseline's.

import { signal } from "@preact/signals";
import type { Change, ChangedRow } from "protocol";
import { Empty, Segments } from "../controls/choices";
import { keys } from "../controls/gestures";
import { moveFocus, openMenu } from "../controls/popup";
import { useQuery } from "../query";
import { functionMenu, openSource, search, selectedFunction, selectFunction } from "../selection";
import { act, experiment, state } from "../session";
import { count } from "../words";
import { Verdict } from "./change";
import { baselineName, openNavigator } from "./Navigator";

export function Changes() {
  const query = { lines: byLine.value, search: search.value, limit: limit.value };
  const { answer: changes, asked, error } = useQuery("changes", query);
  if (!changes) return <Empty>{error ?? (asked ? <Invitation /> : "Loading…")}</Empty>;
  const [before, after] = changes.runs.map((runs) => count(runs, "run"));
  return (
    <>
      <div class="options">
        <Segments label="Rows" options={ROWS} value={byLine.value} choose={(it) => (byLine.value = it)} />
        <span class="quiet">
          {experiment.value?.metric} per run. Old: {baselineName()}, {before}. New: {after}.
        </span>
        <span class="warning">{changes.notes.join(". ")}</span>
      </div>
      <div class={`changes ${asked?.lines ? "of-lines" : "of-functions"}`}>
        <table aria-label="Changes" onKeyDown={moveFocus}>
          <thead>
            <tr>
              {["Function", "Location", "Change", "Old total", "New total", "Old self", "New self"].map(
                (title) => (
                  <th key={title}>{title}</th>
                ),
              )}
            </tr>
          </thead>
          <tbody>
            <tr class="total">
              <td>{"<Total>"}</td>
              <td />
              <Figures change={changes.total} />
            </tr>
            {changes.rows.map((row, index) => (
              <Row key={index} row={row} />
            ))}
          </tbody>
        </table>
        {changes.count > changes.rows.length && (
          <button type="button" class="link" onClick={() => (limit.value *= 2)}>
            Show more of the {count(changes.count, "row")}
          </button>
        )}
      </div>
    </>
  );
}

const ROWS: [boolean, string][] = [
  [false, "Functions"],
  [true, "Lines"],
];
const byLine = signal(false);
const limit = signal(100);

function Invitation() {
  const baseline = state.value?.baseline;
  return (
    <>
      <h2>{baseline ? "No comparison yet" : "Did the change help?"}</h2>
      <p>
        {baseline?.summary ?? "With a baseline, this list, both graphs and the editor show what changed."}
      </p>
      {!baseline?.previous && (
        <button type="button" class="link" onClick={() => act("baseline", { path: null, previous: true })}>
          Compare with the previous run
        </button>
      )}
      <p>
        <button type="button" class="link" onClick={openNavigator}>
          Choose a baseline
        </button>
      </p>
    </>
  );
}

function Row({ row: { name, note, function: fn, place, change } }: { row: ChangedRow }) {
  const open = () => fn && openSource(fn, place);
  return (
    <tr class={fn && fn.key === selectedFunction.value?.key ? "selected" : ""}>
      <td>
        <button
          type="button"
          title={name}
          onClick={() => fn && selectFunction(fn, place)}
          onDblClick={open}
          onKeyDown={keys({ Enter: open })}
          onContextMenu={(event) => fn && openMenu(event, functionMenu(fn, place))}
        >
          {name}
        </button>
      </td>
      <td class="quiet">{note}</td>
      <Figures change={change} />
    </tr>
  );
}

function Figures({ change }: { change: Change }) {
  return (
    <>
      <td>
        <Verdict change={change} />
      </td>
      {[...change.total, ...change.own].map((value, index) => (
        <td key={index} class={value === "0" ? "quiet" : ""}>
          {value}
        </td>
      ))}
    </>
  );
}
