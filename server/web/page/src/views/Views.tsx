// The tabs, and the controls that every view shares: metric, mode, filters and search.

import type { ComponentType } from "preact";
import type { Scope, Summary } from "protocol";
import { FilterButton } from "../bar/Filters";
import { Changes } from "../compare/Changes";
import { Segments, Select } from "../controls/choices";
import { keys } from "../controls/gestures";
import { preferences } from "../preferences";
import { search } from "../selection";
import { act, rescope, scope } from "../session";
import { CallGraph } from "./CallGraph";
import { FlameGraph } from "./FlameGraph";
import { FunctionDetail } from "./FunctionDetail";
import { Overview } from "./Overview";
import { Source } from "./Source";
import { CallTree, Functions, Groups, Lines, Threads } from "./tables";

export function ViewBar({ experiment }: { experiment: Summary }) {
  const names = Object.keys(VIEWS);
  const step = (by: number) => (event: KeyboardEvent) => {
    const position = (names.indexOf(currentName()) + by + names.length) % names.length;
    preferences.view.value = names[position] ?? "";
    (event.currentTarget as Element).querySelectorAll("button")[position]?.focus();
  };
  return (
    <nav class="view-bar">
      <div role="tablist" aria-label="Views" onKeyDown={keys({ ArrowLeft: step(-1), ArrowRight: step(1) })}>
        {Object.entries(VIEWS).map(([name, [title]]) => (
          <button
            key={name}
            type="button"
            role="tab"
            aria-selected={name === currentName()}
            tabIndex={name === currentName() ? 0 : -1}
            onClick={() => (preferences.view.value = name)}
          >
            {title}
          </button>
        ))}
      </div>
      <div class="shared">
        <Select
          label="Metric"
          options={experiment.metrics.map(({ name, description }) => [name, name, description])}
          value={experiment.metric}
          choose={(name) => act("metric", name)}
        />
        <Segments
          label="Mode"
          options={MODES}
          value={scope.value.mode}
          choose={(mode) => rescope({ mode })}
        />
        <FilterButton />
        <input
          type="search"
          aria-label="Search"
          placeholder="Search  /"
          spellcheck={false}
          value={search}
          onInput={(event) => (search.value = event.currentTarget.value)}
        />
      </div>
    </nav>
  );
}

export function View() {
  const [title, Content] = VIEWS[currentName()] ?? ["", Overview];
  return (
    <section class="view" role="tabpanel" aria-label={title}>
      <Content />
    </section>
  );
}

const VIEWS: Record<string, [string, ComponentType]> = {
  overview: ["Overview", Overview],
  functions: ["Functions", Functions],
  detail: ["Function Detail", FunctionDetail],
  flame: ["Flame Graph", FlameGraph],
  tree: ["Call Tree", CallTree],
  graph: ["Call Graph", CallGraph],
  lines: ["Lines", Lines],
  source: ["Source", Source],
  threads: ["Threads", Threads],
  groups: ["Groups", Groups],
  compare: ["Compare", Changes],
};

const MODES: [Scope["mode"], string, string][] = [
  ["user", "User", "Your code and the library calls that it makes"],
  ["expert", "Expert", "Every frame, inlined ones too"],
  ["machine", "Machine", "Physical frames only"],
];

function currentName(): string {
  return Object.hasOwn(VIEWS, preferences.view.value) ? preferences.view.value : "overview";
}
