// Small controls that several views share.

import type { ComponentChildren } from "preact";
import type { Cost } from "protocol";
import { Tool } from "./icons";

interface ChoiceProps<T> {
  label: string;
  /** Values, their words, and what they mean. */
  options: [T, string, string?][];
  value: T;
  choose: (value: T) => void;
}

export function Segments<T>({ label, options, value, choose }: ChoiceProps<T>) {
  return (
    <fieldset class="segments" aria-label={label}>
      {options.map(([option, words, title]) => (
        <button
          key={words}
          type="button"
          title={title}
          aria-pressed={option === value}
          onClick={() => choose(option)}
        >
          {words}
        </button>
      ))}
    </fieldset>
  );
}

export function Select<T>({ label, options, value, choose }: ChoiceProps<T>) {
  const onChange = (event: Event) => {
    const option = options[(event.target as HTMLSelectElement).selectedIndex];
    if (option) choose(option[0]);
  };
  return (
    <select aria-label={label} title={label} onChange={onChange}>
      {options.map(([option, words, title]) => (
        <option key={words} title={title} selected={option === value}>
          {words}
        </option>
      ))}
    </select>
  );
}

export function Chip({ text, title, remove }: { text: string; title?: string; remove: () => void }) {
  return (
    <span class="chip" title={title ?? text}>
      <span>{text}</span>
      <Tool icon="close" label={`Remove ${text}`} onClick={remove} />
    </span>
  );
}

/** A value and its share, over a bar of that share. */
export function Figure({ cost }: { cost: Cost | null | undefined }) {
  return (
    <span class="figure" title={cost?.text} style={{ "--share": cost?.share ?? 0 }}>
      <span>{cost?.text}</span>
      <span class="quiet">{cost?.percent}</span>
    </span>
  );
}

export function Empty({ children }: { children: ComponentChildren }) {
  return (
    <div class="empty" role="status">
      <div>{children}</div>
    </div>
  );
}
