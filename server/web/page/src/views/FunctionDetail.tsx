// One function: where its cost comes from and goes to, and what making it faster would gain.
// biome-ignore-all lint/a11y/noStaticElementInteractions: the lists below the picture do the same by keyboard.

import { signal } from "@preact/signals";
import { useRef } from "preact/hooks";
import type { Call, Cost, FunctionDetails } from "protocol";
import { colouring, inkOn } from "../colours";
import { Empty } from "../controls/choices";
import { useViewport } from "../controls/gestures";
import { useQuery } from "../query";
import { openSource, selectedFunction } from "../selection";
import { experiment } from "../session";
import { shortened } from "../words";
import { CallLists, goTo } from "./CallLists";
import { useCostliest } from "./costliest";

export function FunctionDetail() {
  useCostliest();
  const fn = selectedFunction.value;
  const { answer, error } = useQuery("function", fn ? { key: fn.key, saving: saving.value } : undefined);
  if (answer === null) return <Empty>{fn?.name} has no cost in this mode and with these filters.</Empty>;
  if (!answer) return <Empty>{error ?? "Select a function in any view."}</Empty>;
  const metric = experiment.value?.metric;
  const projection = (what: string, [saved, left]: [Cost, Cost]) => (
    <span>
      {what}: the run saves <b>{saved.text}</b> ({saved.percent} of its {metric}), and needs {left.text}
      {left.share > 0 && <span class="quiet"> · {(1 / left.share).toFixed(2)}×</span>}
    </span>
  );
  return (
    <div class="detail">
      <Flow details={answer} />
      <section class="projection" aria-label="Projection">
        <label>
          If it cost
          <input
            type="range"
            min={0}
            max={100}
            step={5}
            aria-label="Saving"
            value={saving.value}
            onInput={(event) => (saving.value = event.currentTarget.valueAsNumber)}
          />
          <b>{saving.value}% less</b>
        </label>
        <output>
          {projection("With its callees", answer.projections[0])}
          {projection("Its own code alone", answer.projections[1])}
        </output>
      </section>
      <CallLists details={answer} />
    </div>
  );
}

const saving = signal(50);
const HEIGHT = 168;
const MOST_BANDS = 6;
const [GAP, LEAST, BAR] = [3, 15, 6];

/** Callers flow in from the left and callees out to the right, each band as thick as its cost. */
function Flow({ details }: { details: FunctionDetails }) {
  const box = useRef<HTMLDivElement>(null);
  const { width } = useViewport(box);
  const { function: fn, own, total } = details;
  const [middle, labels] = [Math.min(240, width * 0.26), Math.min(260, width * 0.26)];
  const thickness = HEIGHT - MOST_BANDS * LEAST * 0.8;
  const top = (HEIGHT - thickness) / 2;

  const bands = (calls: Call[], side: -1 | 1) => {
    const shown = calls.slice(0, MOST_BANDS);
    // Recursion can make the calls add up to more than the whole.
    const whole = Math.max(
      total.share,
      shown.reduce((sum, { cost }) => sum + cost.share, 0),
    );
    const sizes = shown.map(({ cost }) => Math.max(1, (cost.share / whole) * thickness));
    const slots = sizes.map((size) => Math.max(size, LEAST - GAP) + GAP);
    const [inner, outer] = [(width + side * middle) / 2, side < 0 ? labels : width - labels];
    let [near, far] = [top, (HEIGHT - slots.reduce((sum, slot) => sum + slot, 0)) / 2];
    return shown.map(({ function: other, cost }, index) => {
      const [size = 0, slot = 0] = [sizes[index], slots[index]];
      const [from, to, bend] = [near + size / 2, far + slot / 2, (inner + outer) / 2];
      [near, far] = [near + size, far + slot];
      const colour = colouring.value(other.name);
      return (
        <g
          key={other.key}
          class="band"
          onPointerUp={() => goTo(other)}
          onDblClick={() => other.key && openSource(other)}
        >
          <path
            d={`M${inner} ${from}C${bend} ${from} ${bend} ${to} ${outer} ${to}`}
            stroke={colour}
            stroke-width={size}
          />
          <rect x={outer - BAR / 2} y={to - size / 2} width={BAR} height={size} fill={colour} />
          <foreignObject
            x={side < 0 ? 0 : outer + BAR}
            y={to - 8}
            width={Math.max(0, labels - BAR)}
            height={16}
          >
            <div class={side < 0 ? "caller" : "callee"} title={other.name}>
              <span>{shortened(other.name, 32)}</span>
              <span class="quiet">{cost.percent}</span>
            </div>
          </foreignObject>
        </g>
      );
    });
  };
  const colour = colouring.value(fn.name);
  return (
    <div ref={box} class="flow">
      <svg role="img" aria-label={`Callers and callees of ${fn.name}`} width={width} height={HEIGHT}>
        {bands(details.callers, -1)}
        {bands(details.callees, 1)}
        <foreignObject
          x={(width - middle) / 2}
          y={top}
          width={middle}
          height={thickness}
          onDblClick={() => openSource(fn)}
        >
          <div class="subject" title={fn.name} style={{ background: colour, color: inkOn(colour) }}>
            <b>{shortened(fn.name, 30)}</b>
            <span>
              {total.percent} total · {own.percent} self
            </span>
          </div>
        </foreignObject>
      </svg>
    </div>
  );
}
