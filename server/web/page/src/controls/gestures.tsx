// Dragging, keys, sizes, and the divider that is made of them.

import type { RefObject } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";

export interface Drag {
  /** With the distance from where it began. */
  move?: (dx: number, dy: number, event: PointerEvent) => void;
  drop?: (event: PointerEvent) => void;
  /** Instead of the others, if the pointer stayed where it was. */
  click?: (event: PointerEvent) => void;
  /** After a drop, and after Escape. */
  end?: () => void;
}

/** Follows the press that `start` began. */
export function drag(start: PointerEvent, { move, drop, click, end }: Drag): void {
  if (start.button !== 0) return;
  const listening = new AbortController();
  const options = { signal: listening.signal, capture: true };
  let hasMoved = false;
  const finish = () => {
    listening.abort();
    end?.();
  };
  const onMove = (event: PointerEvent) => {
    const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
    hasMoved ||= Math.hypot(dx, dy) > 3;
    if (hasMoved) move?.(dx, dy, event);
  };
  const onUp = (event: PointerEvent) => {
    (hasMoved ? drop : click)?.(event);
    finish();
  };
  addEventListener("pointermove", onMove, options);
  addEventListener("pointerup", onUp, options);
  addEventListener("pointercancel", finish, options);
  addEventListener("keydown", keys({ Escape: finish }), options);
}

/** A handler from names such as `Enter`, `w`, `Ctrl+c` and `Alt+ArrowUp`. Shift is left to the action. */
export function keys(actions: Record<string, ((event: KeyboardEvent) => unknown) | undefined>) {
  return (event: KeyboardEvent) => {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action =
      actions[`${event.ctrlKey || event.metaKey ? "Ctrl+" : ""}${event.altKey ? "Alt+" : ""}${key}`];
    if (!action) return;
    event.preventDefault();
    event.stopPropagation();
    action(event);
  };
}

/** The room inside an element, and how far it is scrolled. */
export function useViewport(element: RefObject<HTMLElement | null>) {
  const [viewport, setViewport] = useState({ width: 0, height: 0, top: 0 });
  useLayoutEffect(() => {
    const box = element.current;
    if (!box) return;
    const measure = () =>
      setViewport({ width: box.clientWidth, height: box.clientHeight, top: box.scrollTop });
    const observer = new ResizeObserver(measure);
    observer.observe(box);
    box.addEventListener("scroll", measure);
    return () => observer.disconnect();
  }, []);
  return viewport;
}

export function scrollToShow(box: HTMLElement | null, top: number, bottom: number): void {
  if (box) box.scrollTop = Math.min(top, Math.max(box.scrollTop, bottom - box.clientHeight));
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(value, most));
}

interface DividerProps {
  label: string;
  /** Where the pane that it sizes lies. */
  pane: "above" | "below" | "right";
  size: number;
  least: number;
  /** 0 asks for the usual size. */
  resize: (size: number) => void;
}

export function Divider({ label, pane, size, least, resize }: DividerProps) {
  const isUpright = pane === "right";
  const shift = (distance: number) =>
    resize(Math.round(Math.max(least, size + (pane === "above" ? distance : -distance))));
  const [back, forth] = isUpright ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"];
  const onPointerDown = (event: PointerEvent) => {
    event.stopPropagation();
    drag(event, { move: (dx, dy) => shift(isUpright ? dx : dy) });
  };
  return (
    <hr
      class={`divider ${pane}`}
      tabIndex={0}
      aria-label={label}
      aria-orientation={isUpright ? "vertical" : "horizontal"}
      aria-valuenow={size}
      onPointerDown={onPointerDown}
      onDblClick={() => resize(0)}
      onKeyDown={keys({ [back]: () => shift(-16), [forth]: () => shift(16) })}
    />
  );
}
