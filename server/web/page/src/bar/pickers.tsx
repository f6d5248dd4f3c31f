// The lists of what this machine offers: processes to attach to, and counters.

import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { ask } from "../connection";
import { keys } from "../controls/gestures";
import { closePopup, moveFocus } from "../controls/popup";
import { counters, record } from "./setup";

export function ProcessList() {
  const list = async () =>
    (await ask("processes", null)).map(
      ({ pid, name, commandLine }): Choice => [commandLine || name, `${pid}`, () => record(pid)],
    );
  return <Picker label="Find a process" list={list} />;
}

export function CounterList() {
  const add = (name: string) => (counters.value = [...new Set([...counters.value, name])]);
  const list = async () => (await ask("counters", null)).map((name): Choice => [name, "", () => add(name)]);
  return <Picker label="Find a counter" list={list} />;
}

type Choice = [label: string, note: string, choose: () => unknown];

const MOST_SHOWN = 100;

function Picker({ label, list }: { label: string; list: () => Promise<Choice[]> }) {
  const [all, typed, remark] = [useSignal<Choice[]>([]), useSignal(""), useSignal("Looking…")];
  useEffect(() => {
    list().then(
      (choices) => ([all.value, remark.value] = [choices, "Nothing matches."]),
      (error: Error) => (remark.value = error.message),
    );
  }, []);
  const shown = all.value.filter(([words, note]) =>
    `${words} ${note}`.toLowerCase().includes(typed.value.toLowerCase()),
  );
  const take = (choice: Choice | undefined) => {
    if (choice) closePopup();
    choice?.[2]();
  };
  return (
    <div class="menu picker" role="menu" onKeyDown={moveFocus}>
      <input
        type="text"
        aria-label={label}
        placeholder={label}
        onInput={(event) => (typed.value = event.currentTarget.value)}
        onKeyDown={keys({ Enter: () => take(shown[0]) })}
      />
      {shown.slice(0, MOST_SHOWN).map((choice) => (
        <button type="button" role="menuitem" onClick={() => take(choice)}>
          <span>{choice[0]}</span>
          <kbd>{choice[1]}</kbd>
        </button>
      ))}
      {shown.length === 0 && <p class="quiet">{remark}</p>}
    </div>
  );
}
