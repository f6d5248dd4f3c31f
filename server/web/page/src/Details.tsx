// The panel about whatever was selected last: an event, a function or a row.

import type { Contents, EventDetails, Figures, Function as Fn, Row } from "protocol";
import { colouring } from "./colours";
import { Figure } from "./controls/choices";
import { Swatch, Tool } from "./controls/icons";
import { moveFocus } from "./controls/popup";
import { useQuery } from "./query";
import {
  openSource,
  search,
  selectedEvent,
  selectedFunction,
  selectedPlace,
  selectedRow,
  subject,
} from "./selection";
import { experiment } from "./session";
import { neighbour, stepAcross, stepAlong } from "./timeline/events";
import { Frame } from "./views/CallLists";
import { Facts } from "./views/Overview";
import { count, fileName, moment, placeName } from "./words";

export function Details({ width }: { width: number }) {
  const [event, fn, row] = [selectedEvent.value, selectedFunction.value, selectedRow.value];
  return (
    <aside class="details" aria-label="Details" style={{ width: `${width}px` }}>
      {(subject.value === "event" && event && <OfEvent event={event} />) ||
        (subject.value === "function" && fn && <OfFunction fn={fn} />) ||
        (subject.value === "row" && row && <OfRow {...row} />) || <Guide />}
    </aside>
  );
}

function OfEvent({ event }: { event: EventDetails }) {
  const { position, laneLength, stack, omitted } = event;
  const pick = (fn: Fn) => () => {
    selectedFunction.value = fn;
    selectedPlace.value = fn.place;
  };
  return (
    <>
      <header>
        <h2>
          {experiment.value?.instruments[event.lane.instrument]?.name}{" "}
          <span class="quiet">
            {count(position + 1)} of {count(laneLength)}
          </span>
        </h2>
        <Tool
          icon="left"
          label="Previous event"
          keys="←"
          disabled={position === 0}
          onClick={() => stepAlong(-1)}
        />
        <Tool
          icon="right"
          label="Next event"
          keys="→"
          disabled={position + 1 === laneLength}
          onClick={() => stepAlong(1)}
        />
        <Tool
          icon="up"
          label="Up a lane"
          keys="↑"
          disabled={!neighbour(event, -1)}
          onClick={() => stepAcross(-1)}
        />
        <Tool
          icon="down"
          label="Down a lane"
          keys="↓"
          disabled={!neighbour(event, 1)}
          onClick={() => stepAcross(1)}
        />
      </header>
      <Facts facts={[["time", moment(event.time, 1000, 1e9)], ["thread", event.thread], ...event.fields]} />
      <section aria-label="Stack" onKeyDown={moveFocus}>
        <h3>Stack</h3>
        {stack.map((fn) => (
          <Frame fn={fn} pick={pick(fn)} isPicked={fn === selectedFunction.value} />
        ))}
        {omitted > 0 && <p class="quiet">and {count(omitted, "outer frame")}</p>}
      </section>
    </>
  );
}

function OfFunction({ fn }: { fn: Fn }) {
  const { answer } = useQuery("function", { key: fn.key, saving: 0 });
  return (
    <>
      <Naming name={fn.name} fn={fn} place={answer?.function.place ?? null} />
      <Costs figures={answer === null ? [] : answer?.figures} />
    </>
  );
}

function OfRow({ row, contents }: { row: Row; contents: Contents }) {
  const { answer } = useQuery("row", { contents, search: search.value, id: row.id });
  return (
    <>
      <Naming
        name={row.name.trim() || row.note}
        fn={contents.of === "source" ? null : row.function}
        place={row.place}
      />
      {(contents.of === "threads" || contents.of === "processes") && row.note && (
        <Facts facts={[["id", row.note]]} />
      )}
      <Costs figures={answer === null ? [] : answer} />
    </>
  );
}

function Naming({ name, fn, place }: { name: string; fn: Fn | null; place: Fn["place"] }) {
  return (
    <>
      <header>
        <h2>
          {fn && <Swatch colour={colouring.value(fn.name)} />} {name}
        </h2>
      </header>
      <p class="origin">
        {place && (
          <button type="button" class="link" title={place.path} onClick={() => openSource(fn, place)}>
            {placeName(place)}
          </button>
        )}
        {fn && (
          <span class="quiet" title={fn.module}>
            {fileName(fn.module)}
          </span>
        )}
      </p>
    </>
  );
}

function Costs({ figures }: { figures: Figures[] | undefined }) {
  if (!figures) return null;
  if (figures.length === 0) return <p class="quiet">It has no cost in this selection.</p>;
  const hasOwn = figures.some(({ own }) => own);
  return (
    <table class="costs">
      <tr class="quiet">
        <th />
        {hasOwn && <th scope="col">self</th>}
        <th scope="col">total</th>
      </tr>
      {figures.map(({ metric, own, total }) => (
        <tr key={metric}>
          <th scope="row">{metric}</th>
          {own && (
            <td>
              <Figure cost={own.share === 0 ? null : own} />
            </td>
          )}
          <td>
            <Figure cost={total} />
          </td>
        </tr>
      ))}
    </table>
  );
}

function Guide() {
  return (
    <>
      <header>
        <h2>Details</h2>
      </header>
      <p class="quiet">Click an event, a function or a row.</p>
      <h3>In the timeline</h3>
      <Facts
        facts={[
          ["Zoom", "Drag, Ctrl+wheel, W S"],
          ["Pan", "Shift+wheel, A D"],
          ["Fit all", "F"],
          ["Select time", "Drag on the ruler, R"],
          ["Select a thread", "Click its name"],
          ["Next event", "Arrow keys"],
          ["Open the source", "Double-click, Enter"],
        ]}
      />
    </>
  );
}
