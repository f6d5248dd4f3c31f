// What the user has picked: an event, a function, a row, a place in the source.

import { batch, effect, signal } from "@preact/signals";
import type { Contents, EventDetails, Function as Fn, Place, Row } from "protocol";
import { ask } from "./connection";
import type { Item } from "./controls/popup";
import { preferences } from "./preferences";
import { experimentId, report, rescope, state, toggleInScope } from "./session";
import { fileName } from "./words";

export const search = signal("");
export const selectedEvent = signal<EventDetails | null>(null);
export const selectedFunction = signal<Fn | null>(null);
export const selectedRow = signal<{ row: Row; contents: Contents } | null>(null);
/** What the source view shows. */
export const selectedPlace = signal<Place | null>(null);
/** Which of them the details panel is about. */
export const subject = signal<"event" | "function" | "row" | null>(null);

export function selectFunction(fn: Fn, place = fn.place): void {
  batch(() => {
    selectedFunction.value = fn;
    selectedPlace.value = place;
    subject.value = "function";
  });
}

export function selectRow(row: Row, contents: Contents): void {
  batch(() => {
    if (row.function) selectFunction(row.function, row.place);
    selectedRow.value = { row, contents };
    subject.value = "row";
  });
}

/** In the editor if there is one and it has the file, else in the source view. */
export async function openSource(fn: Fn | null, place = fn?.place ?? null): Promise<void> {
  if (place && state.peek()?.hasEditor && (await ask("reveal", place).catch(report))) return;
  showIn("source", fn, place);
}

export function functionMenu(fn: Fn, place = fn.place): Item[] {
  const literally = (text: string, special: RegExp, quoted: string) => text.replace(special, quoted);
  const name = `^${literally(fn.name, /[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
  const module = fileName(fn.module);
  return [
    !!state.peek()?.hasEditor && !!place && ["Open in Editor", () => openSource(fn, place)],
    ["Show Source and Disassembly", () => showIn("source", fn, place)],
    ["Show Callers and Callees", () => showIn("detail", fn, place)],
    "-",
    ["Focus on This Subtree", () => rescope({ focus: fn.name })],
    ["Hide This Function", () => toggleInScope("hide", name)],
    !!module && [`Hide ${module}`, () => toggleInScope("hideModules", literally(module, /[*?[\]]/g, "[$&]"))],
    "-",
    ["Copy Name", () => navigator.clipboard.writeText(fn.name).catch(report)],
  ];
}

function showIn(view: string, fn: Fn | null, place: Place | null): void {
  batch(() => {
    selectedFunction.value = fn ?? selectedFunction.peek();
    selectedPlace.value = place;
    preferences.view.value = view;
    search.value = "";
  });
}

// Ids mean nothing in another experiment.
effect(() => {
  experimentId.value;
  for (const picked of [selectedEvent, selectedFunction, selectedRow, selectedPlace, subject])
    picked.value = null;
});
