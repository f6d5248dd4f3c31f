// A function's callers and callees side by side, and the line that stands for a function in any list.

import type { ComponentChildren } from "preact";
import type { Call, Function as Fn, FunctionDetails } from "protocol";
import { colouring } from "../colours";
import { Figure } from "../controls/choices";
import { keys } from "../controls/gestures";
import { Swatch } from "../controls/icons";
import { moveFocus, openMenu } from "../controls/popup";
import { functionMenu, openSource, selectFunction } from "../selection";
import { shortened, whereIs } from "../words";

export function CallLists({ details }: { details: FunctionDetails }) {
  return (
    <div class="call-lists">
      <CallList title="Called by" calls={details.callers} none="Nothing calls it." />
      <CallList title="Calls" calls={details.callees} none="All its cost is its own." />
    </div>
  );
}

interface FrameProps {
  fn: Fn;
  pick: () => void;
  isPicked?: boolean;
  children?: ComponentChildren;
}

/** A double click or Enter opens its place. */
export function Frame({ fn, pick, isPicked, children }: FrameProps) {
  const open = () => fn.key && openSource(fn);
  return (
    <button
      type="button"
      class="frame"
      title={`${fn.name}\n${fn.place?.path ?? fn.module}`}
      aria-current={isPicked}
      onClick={pick}
      onDblClick={open}
      onKeyDown={keys({ Enter: open })}
      onContextMenu={(event) => fn.key && openMenu(event, functionMenu(fn))}
    >
      {children}
      <Swatch colour={colouring.value(fn.name)} />
      <span class="name">{shortened(fn.name, children ? 48 : 30)}</span>
      <span class="quiet where">{whereIs(fn)}</span>
    </button>
  );
}

/** Going to the function replaces the list, so it waits until the click is known to be a single one. */
export function goTo(fn: Fn): void {
  clearTimeout(pending);
  if (!fn.key) return;
  pending = setTimeout(() => selectFunction(fn), DOUBLE_CLICK_MS);
}

const DOUBLE_CLICK_MS = 250;
let pending: number | undefined;
addEventListener("dblclick", () => clearTimeout(pending), { capture: true });

function CallList({ title, calls, none }: { title: string; calls: Call[]; none: string }) {
  return (
    <section aria-label={title} onKeyDown={moveFocus}>
      <h3>{title}</h3>
      {calls.map(({ function: fn, cost }) => (
        <Frame key={fn.key} fn={fn} pick={() => goTo(fn)}>
          <Figure cost={cost} />
        </Frame>
      ))}
      {calls.length === 0 && <p class="quiet">{none}</p>}
    </section>
  );
}
