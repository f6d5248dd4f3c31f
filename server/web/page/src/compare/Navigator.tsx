// The workspace's experiments: open, baseline, merge, rename, save as, delete.

import { useSignal } from "@preact/signals";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Filing, Listing } from "protocol";
import { Chip } from "../controls/choices";
import { Icon } from "../controls/icons";
import { closePopup, openPanel } from "../controls/popup";
import { useQuery } from "../query";
import { act, cleared, state, toggled } from "../session";
import { fileName } from "../words";

/** For the experiment bar: the way in, and the baseline while there is one. */
export function NavigatorButton() {
  const baseline = state.value?.baseline;
  return (
    <>
      {baseline && (
        <Chip
          text={`vs ${baselineName()}`}
          title={baseline.summary}
          remove={() => act("baseline", NO_BASELINE)}
        />
      )}
      <button type="button" class="plain" onClick={openNavigator}>
        Experiments
        <Icon name="down" />
      </button>
    </>
  );
}

export function openNavigator(event: MouseEvent): void {
  openPanel(event, "Experiments", <Navigator />);
}

export function baselineName(): string {
  const path = state.value?.baseline?.path;
  return path ? fileName(path) : "the previous run";
}

interface Question {
  action: "rename" | "saveAs" | "delete";
  of: Listing;
}

const NO_BASELINE = { path: null, previous: false };

function Navigator() {
  const { answer: listings, error } = useQuery("experiments", null);
  const checked = useSignal<string[]>([]);
  const question = useSignal<Question | null>(null);
  const paths = checked.value.filter((path) => listings?.some((listing) => listing.path === path));
  const previous = !!state.value?.baseline?.previous;
  const open = ({ path }: Listing) => {
    closePopup();
    cleared.value = null;
    act("open", path);
  };
  const merge = async () => {
    if (await act("file", { action: "merge", paths })) checked.value = [];
  };
  const ask = (action: Question["action"], label: string, of: Listing) => (
    <button
      type="button"
      class="plain"
      disabled={of.isLive}
      onClick={() => (question.value = { action, of })}
    >
      {label}
    </button>
  );
  const row = (listing: Listing) => (
    <li key={listing.path} aria-label={listing.name} aria-current={listing.isShown}>
      <input
        type="checkbox"
        aria-label={`Merge ${listing.name}`}
        disabled={listing.isLive}
        checked={paths.includes(listing.path)}
        onChange={() => (checked.value = toggled(paths, listing.path))}
      />
      <button type="button" class="about" title={listing.description} onClick={() => open(listing)}>
        <b>{listing.name}</b> {listing.isShown && <i>on show</i>} {listing.isBaseline && <i>baseline</i>}
        <br />
        <span class="quiet">
          {listing.isLive ? "recording" : when(listing)} · {listing.size} · {listing.description}
        </span>
      </button>
      <button
        type="button"
        class="plain"
        disabled={listing.isLive}
        aria-pressed={listing.isBaseline}
        onClick={() => act("baseline", { ...NO_BASELINE, path: listing.isBaseline ? null : listing.path })}
      >
        Baseline
      </button>
      {ask("rename", "Rename", listing)}
      {ask("saveAs", "Save As", listing)}
      {ask("delete", "Delete", listing)}
    </li>
  );
  return (
    <div class="navigator">
      <ul>{listings?.map(row)}</ul>
      {(error || listings?.length === 0) && <p class="quiet">{error ?? "None yet. Record one."}</p>}
      {question.value ? (
        <Answer key={question.value} {...question.value} done={() => (question.value = null)} />
      ) : (
        <footer>
          <button type="button" class="secondary" disabled={paths.length < 2} onClick={merge}>
            Merge the ticked
          </button>
          <label class="trailing">
            <input
              type="checkbox"
              checked={previous}
              onChange={() => act("baseline", { path: null, previous: !previous })}
            />{" "}
            Compare each run with the previous one
          </label>
        </footer>
      )}
    </div>
  );
}

function Answer({ action, of: { name, path }, done }: Question & { done: () => void }) {
  const form = useRef<HTMLFormElement>(null);
  const text = useSignal(action === "rename" ? name : fileName(path));
  useLayoutEffect(() => form.current?.querySelector<HTMLElement>("input, button")?.focus(), []);
  const answers: Record<Question["action"], [string, string, Filing]> = {
    rename: ["New name", "Rename", { action: "rename", path, name: text.value }],
    saveAs: [
      "Path, from the workspace's root",
      "Save",
      { action: "saveAs", path, to: text.value, replace: false },
    ],
    delete: [`Delete ${name} for good?`, "Delete", { action: "delete", path }],
  };
  const [prompt, verb, filing] = answers[action];
  const submit = async (event: Event) => {
    event.preventDefault();
    if (await act("file", filing)) done();
  };
  return (
    <form ref={form} onSubmit={submit}>
      <span>{prompt}</span>
      {action !== "delete" && (
        <input
          type="text"
          aria-label={prompt}
          spellcheck={false}
          value={text}
          onInput={(event) => (text.value = event.currentTarget.value)}
        />
      )}
      <button type="button" class="secondary trailing" onClick={done}>
        Cancel
      </button>
      <button type="submit" class="primary">
        {verb}
      </button>
    </form>
  );
}

function when({ started }: Listing): string {
  return started
    ? new Date(started).toLocaleString([], { dateStyle: "short", timeStyle: "medium" })
    : "undated";
}
