// What floats above the page: one menu or panel at a time, and one tooltip.

import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** A label, its action and its keys; a rule; or nothing. */
export type Item = [string, () => unknown, string?] | "-" | false;

/** Below the button that was pressed, or at the pointer for a context menu. */
export function openPanel(event: MouseEvent, label: string, content: ComponentChildren): void {
  event.preventDefault();
  event.stopPropagation();
  const anchor = event.type === "click" && (event.currentTarget as Element).getBoundingClientRect();
  const [x, y] = anchor ? [anchor.left, anchor.bottom + 4] : [event.clientX, event.clientY];
  if (!popup.peek()) opener = document.activeElement;
  tip.value = null;
  popup.value = { x, y, label, content };
}

export function openMenu(event: MouseEvent, items: Item[]): void {
  const entry = (item: Item) => {
    if (!Array.isArray(item)) return item && <hr />;
    const [label, action, keys] = item;
    const choose = () => {
      closePopup();
      action();
    };
    return (
      <button type="button" role="menuitem" onClick={choose}>
        <span>{label}</span>
        <kbd>{keys}</kbd>
      </button>
    );
  };
  openPanel(
    event,
    "Menu",
    <div role="menu" class="menu" onKeyDown={moveFocus}>
      {items.map(entry)}
    </div>,
  );
}

export function closePopup(): void {
  popup.value = null;
  if (opener instanceof HTMLElement || opener instanceof SVGElement) opener.focus({ preventScroll: true });
}

/** Lets Up and Down go through the buttons of a list. */
export function moveFocus(event: KeyboardEvent): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  event.stopPropagation();
  const buttons = [...(event.currentTarget as Element).querySelectorAll("button")];
  buttons.at((buttons.indexOf(event.target as HTMLButtonElement) + step) % buttons.length)?.focus();
}

export function showTip(event: MouseEvent, content: ComponentChildren): void {
  tip.value = content ? { x: event.clientX + 12, y: event.clientY + 16, label: "", content } : null;
}

export function hideTip(): void {
  tip.value = null;
}

export function Floating() {
  return (
    <>
      {popup.value && <Popup key={popup.value} {...popup.value} />}
      {tip.value && <Tip {...tip.value} />}
    </>
  );
}

interface Placed {
  x: number;
  y: number;
  label: string;
  content: ComponentChildren;
}

const popup = signal<Placed | null>(null);
const tip = signal<Placed | null>(null);
let opener: Element | null = null;

function Popup({ x, y, label, content }: Placed) {
  const element = useOnScreen(x, y);
  useLayoutEffect(() => {
    const first =
      element.current?.querySelector<HTMLElement>("input[type=text]") ??
      element.current?.querySelector("button");
    (first ?? element.current)?.focus();
    const outside = (event: Event) => element.current?.contains(event.target as Node) || closePopup();
    const onKey = (event: KeyboardEvent) => {
      if (event.key !== "Escape") return;
      event.stopPropagation();
      closePopup();
    };
    const listening = new AbortController();
    addEventListener("pointerdown", outside, { capture: true, signal: listening.signal });
    addEventListener("keydown", onKey, { capture: true, signal: listening.signal });
    return () => listening.abort();
  }, []);
  return (
    <div ref={element} class="popup" role="dialog" aria-label={label} tabIndex={-1}>
      {content}
    </div>
  );
}

function Tip({ x, y, content }: Placed) {
  return (
    <div ref={useOnScreen(x, y)} class="popup tip" role="tooltip">
      {content}
    </div>
  );
}

function useOnScreen(x: number, y: number) {
  const element = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const box = element.current;
    if (!box) return;
    const fit = (wanted: number, size: number, room: number) =>
      Math.max(4, Math.min(wanted, room - size - 4));
    const place = () => {
      box.style.translate = `${fit(x, box.offsetWidth, innerWidth)}px ${fit(y, box.offsetHeight, innerHeight)}px`;
    };
    const observer = new ResizeObserver(place);
    observer.observe(box);
    place();
    return () => observer.disconnect();
  }, [x, y]);
  return element;
}
