// Sets a colour for all names, and then for those that match.

import { useSignal } from "@preact/signals";
import { checkPattern, PALETTE, type Rule } from "../colours";
import { Select } from "../controls/choices";
import { keys } from "../controls/gestures";
import { Swatch, Tool } from "../controls/icons";
import { preferences } from "../preferences";
import { experiment } from "../session";

const SWATCHES = [...PALETTE, "#e4e6ea", "#9aa0a8", "#1f4e8c", "#117755", "#b3261e", "#6b3fa0"];
const MATCHES: [Rule["match"], string][] = [
  ["exactly", "Exactly"],
  ["prefix", "Starting with"],
  ["substring", "Containing"],
  ["pattern", "Matching the pattern"],
];

export function ColoursPanel({ instrument }: { instrument: string | null }) {
  const draft = useSignal<Rule>({ match: "exactly", text: "", colour: "#1f4e8c", instrument });
  const fault = useSignal("");
  const rules = preferences.colours;
  const edit = (change: Partial<Rule>) => (draft.value = { ...draft.value, ...change });
  const setForAll = () => {
    const others = rules.value.filter(
      (rule) => draft.value.instrument !== null && rule.instrument !== draft.value.instrument,
    );
    rules.value = [...others, { ...draft.value, match: "all", text: "" }];
  };
  const setForMatches = () => {
    try {
      if (draft.value.match === "pattern") checkPattern(draft.value.text);
      if (draft.value.text) rules.value = [...rules.value, draft.value];
      fault.value = "";
    } catch (error) {
      fault.value = (error as Error).message;
    }
  };
  const places = (experiment.value?.instruments ?? []).map(({ name }): [string, string] => [
    name,
    `In the lanes of ${name}`,
  ]);
  return (
    <div class="panel">
      <div class="line swatches">
        {SWATCHES.map((colour) => (
          <button
            key={colour}
            type="button"
            aria-label={colour}
            aria-pressed={colour === draft.value.colour}
            style={{ background: colour }}
            onClick={() => edit({ colour })}
          />
        ))}
        <input
          type="color"
          aria-label="Another colour"
          value={draft.value.colour}
          onInput={(event) => edit({ colour: event.currentTarget.value })}
        />
      </div>
      <div class="line">
        <Select<string | null>
          label="Where"
          options={[[null, "Everywhere"], ...places]}
          value={draft.value.instrument}
          choose={(name) => edit({ instrument: name })}
        />
        <button type="button" class="secondary" onClick={setForAll}>
          Set for all
        </button>
      </div>
      <div class="line">
        <Select
          label="Match"
          options={MATCHES}
          value={draft.value.match}
          choose={(match) => edit({ match })}
        />
        <input
          type="text"
          class="wide"
          aria-label="Name"
          placeholder="A function, file or other name"
          spellcheck={false}
          onInput={(event) => edit({ text: event.currentTarget.value })}
          onKeyDown={keys({ Enter: setForMatches })}
        />
        <button type="button" class="primary" onClick={setForMatches}>
          Set
        </button>
      </div>
      {fault.value && (
        <p class="warning" role="alert">
          {fault.value}
        </p>
      )}
      {rules.value.map((rule) => (
        <div class="line rule">
          <Swatch colour={rule.colour} />
          <span>
            {MATCHES.find(([match]) => match === rule.match)?.[1] ?? "All"} <code>{rule.text}</code>
          </span>
          <span class="quiet trailing">{rule.instrument ?? "everywhere"}</span>
          <Tool
            icon="close"
            label="Remove this rule"
            onClick={() => (rules.value = rules.value.filter((other) => other !== rule))}
          />
        </div>
      ))}
    </div>
  );
}
