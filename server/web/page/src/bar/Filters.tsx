// Shows each part of the scope with a way to take it off, and lets the user add more.

import { useSignal } from "@preact/signals";
import { Chip, Select } from "../controls/choices";
import { keys } from "../controls/gestures";
import { Icon } from "../controls/icons";
import { closePopup, openPanel } from "../controls/popup";
import {
  clearScope,
  experiment,
  failure,
  type ListInScope,
  rescope,
  scope,
  state,
  toggleInScope,
} from "../session";
import { range } from "../words";

export function FilterButton() {
  return (
    <button type="button" class="plain" onClick={(event) => openPanel(event, "Filters", <FilterPanel />)}>
      <Icon name="filter" />
      Filter
    </button>
  );
}

export function ActiveFilters() {
  const { from, to, snapshot, focus, hideWaiting } = scope.value;
  const listed = (list: ListInScope, words: string) =>
    scope.value[list].map((item): [string, () => void] => [
      `${words} ${item}`,
      () => toggleInScope(list, item),
    ]);
  const end = to ?? experiment.value?.duration ?? 0;
  const parts: ([string, () => void] | false)[] = [
    (from !== null || to !== null) && [range(from ?? 0, end), () => rescope({ from: null, to: null })],
    snapshot !== null && [`Snapshot ${snapshot}`, () => rescope({ snapshot: null })],
    ...listed("threads", "Thread"),
    ...listed("processes", "Process"),
    focus !== null && [`Focus on ${focus}`, () => rescope({ focus: null })],
    ...listed("hide", "Hide"),
    ...listed("hideModules", "Hide module"),
    hideWaiting && ["Hide waiting", () => rescope({ hideWaiting: false })],
  ];
  const chips = parts.filter((part) => !!part);
  if (chips.length === 0) return null;
  return (
    <section class="filters" aria-label="Active filters">
      <Icon name="filter" />
      {chips.map(([text, remove]) => (
        <Chip key={text} text={text} remove={remove} />
      ))}
      <button type="button" class="link" onClick={clearScope}>
        Clear all
      </button>
      {experiment.value?.notes.map((note) => (
        <span key={note} class="warning" role="status">
          <Icon name="warning" /> {note}
        </span>
      ))}
      {state.value?.hasEditor && <span class="quiet trailing">The editor's hints follow these</span>}
    </section>
  );
}

type Way = ListInScope | "focus" | "time" | "snapshot";

const WAYS: [Way, string, string][] = [
  ["hide", "Hide functions", "A regular expression, such as ^std::"],
  ["hideModules", "Hide a module", "A name or glob, such as libc*"],
  ["focus", "Focus on a subtree", "A function's name"],
  ["threads", "Keep a thread", "Its id or name"],
  ["processes", "Keep a process", "Its id or name"],
  ["time", "Keep a time range", "Seconds, such as 0.5-2"],
  ["snapshot", "Keep a snapshot", "Its number, from 1"],
];

function FilterPanel() {
  const way = useSignal<Way>("hide");
  const text = useSignal("");
  const hint = WAYS.find(([value]) => value === way.value)?.[2];
  const add = async () => {
    const [chosen, given] = [way.value, text.value.trim()];
    const [, from, to] = given.match(/^(\d*\.?\d+)\s*[-– ]\s*(\d*\.?\d+)$/) ?? [];
    if (!given || (chosen === "time" && !to) || (chosen === "snapshot" && !/^\d{1,9}$/.test(given))) {
      failure.value = `“${given}” will not do here. ${hint}.`;
      return;
    }
    const nanoseconds = (seconds?: string) => Math.round(Number(seconds) * 1e9);
    const isAdded = await rescope((now) => {
      if (chosen === "time") return { from: nanoseconds(from), to: nanoseconds(to) };
      if (chosen === "snapshot") return { snapshot: Number(given) };
      return chosen === "focus" ? { focus: given } : { [chosen]: [...new Set([...now[chosen], given])] };
    });
    if (isAdded) closePopup();
  };
  return (
    <div class="panel">
      <div class="line">
        <Select
          label="Kind of filter"
          options={WAYS}
          value={way.value}
          choose={(value) => (way.value = value)}
        />
        <input
          type="text"
          class="wide"
          aria-label="Filter"
          placeholder={hint}
          spellcheck={false}
          onInput={(event) => (text.value = event.currentTarget.value)}
          onKeyDown={keys({ Enter: add })}
        />
        <button type="button" class="primary" onClick={add}>
          Add
        </button>
      </div>
      <label class="line">
        <input
          type="checkbox"
          defaultChecked={scope.value.hideWaiting}
          onChange={(event) => rescope({ hideWaiting: event.currentTarget.checked })}
        />
        Hide all waiting
      </label>
      <p class="quiet">Hidden frames fold into their callers. Filters never alter the experiment.</p>
    </div>
  );
}
