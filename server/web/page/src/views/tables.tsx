// The views that are mostly one table: functions, the call tree, lines, threads and groups.

import { signal } from "@preact/signals";
import type { Contents, Row } from "protocol";
import { Empty, Segments, Select } from "../controls/choices";
import { Divider } from "../controls/gestures";
import { preferences } from "../preferences";
import { useQuery } from "../query";
import { selectedFunction, selectedRow, selectFunction, selectRow } from "../selection";
import { experiment, rescope, scope, toggleInScope } from "../session";
import { CallLists } from "./CallLists";
import { Table, type TableProps } from "./Table";

export function Functions() {
  const contents: Contents = { of: "functions" };
  const fn = selectedFunction.value;
  const { answer } = useQuery("function", fn ? { key: fn.key, saving: 0 } : undefined);
  const height = preferences.callsHeight.value || 140;
  const select = (row: Row) => {
    if (row.function) return selectFunction(row.function);
    selectedFunction.value = null;
    selectRow(row, contents);
  };
  return (
    <>
      <Table
        label="Functions"
        contents={contents}
        titles={["Function", "Place"]}
        selected={fn?.key ?? selectedIn(contents)}
        select={select}
      />
      <Divider
        label="Height of the calls"
        pane="below"
        size={height}
        least={48}
        resize={(size) => (preferences.callsHeight.value = size)}
      />
      <div class="beneath" style={{ height: `${height}px` }}>
        {answer ? (
          <CallLists details={answer} />
        ) : (
          <Empty>Select a function to see what calls it and what it calls.</Empty>
        )}
      </div>
    </>
  );
}

export function CallTree() {
  const { opened, closed } = unfolded.value[upward.value ? "up" : "down"];
  const toggle = ({ id, open }: Row) => {
    const without = (ids: number[]) => ids.filter((other) => other !== id);
    const fresh = {
      opened: open ? without(opened) : [...opened, id],
      closed: open ? [...closed, id] : without(closed),
    };
    unfolded.value = { ...unfolded.value, [upward.value ? "up" : "down"]: fresh };
  };
  return (
    <>
      <div class="options">
        <Segments
          label="Direction"
          options={[
            [false, "Top-down"],
            [true, "Bottom-up"],
          ]}
          value={upward.value}
          choose={(value) => (upward.value = value)}
        />
        <span class="quiet">
          {upward.value
            ? "Where the cost arises, with the callers beneath"
            : "From the roots, with the callees beneath"}
        </span>
      </div>
      <Rows
        key={upward.value}
        label="Call tree"
        contents={{ of: "tree", upward: upward.value, opened, closed }}
        titles={["Function", "Place"]}
        toggle={toggle}
      />
    </>
  );
}

export function Lines() {
  return <Rows label="Lines" contents={{ of: "lines" }} titles={["Function", "Line"]} />;
}

export function Threads() {
  const list = tasks.value;
  const noun = list === "threads" ? "Thread" : "Process";
  const only = (row: Row) => rescope({ [list]: row.id === 0 ? [] : [row.note] });
  return (
    <>
      <div class="options">
        <Segments
          label="Rows"
          options={[
            ["threads", "Threads"],
            ["processes", "Processes"],
          ]}
          value={list}
          choose={(value) => (tasks.value = value as typeof list)}
        />
        <span class="quiet">Double-click one to count only its events</span>
      </div>
      <Rows
        key={list}
        label={list === "threads" ? "Threads" : "Processes"}
        contents={{ of: list }}
        titles={[noun, "Id"]}
        activate={only}
        isMarked={(row) => scope.value[list].includes(row.note)}
        menu={(row) => [
          row.id !== 0 && [`Select Only This ${noun}`, () => only(row)],
          row.id !== 0 && ["Add to or Take From the Selection", () => toggleInScope(list, row.note)],
        ]}
      />
    </>
  );
}

export function Groups() {
  const instruments = (experiment.value?.instruments ?? []).toSorted((a, b) => +a.isStates - +b.isStates);
  const options = instruments.flatMap(({ name, fields }) =>
    fields.map((field): [string, string] => [field, `${name} by ${field}`]),
  );
  const field = (options.find(([known]) => known === groupedBy.value) ?? options[0])?.[0];
  if (!field)
    return (
      <Empty>These events have no fields to group by. Record with an instrument that traces calls.</Empty>
    );
  return (
    <>
      <div class="options">
        <Select
          label="Group by"
          options={options}
          value={field}
          choose={(value) => (groupedBy.value = value)}
        />
      </div>
      <Rows key={field} label="Groups" contents={{ of: "groups", field }} titles={[field, ""]} />
    </>
  );
}

// These outlive their views, so that coming back finds things as they were left.
const upward = signal(false);
const unfolded = signal({
  up: { opened: [] as number[], closed: [] as number[] },
  down: { opened: [] as number[], closed: [] as number[] },
});
const tasks = signal<"threads" | "processes">("threads");
const groupedBy = signal("");

function Rows(props: Omit<TableProps, "selected" | "select">) {
  return (
    <Table
      {...props}
      selected={selectedIn(props.contents)}
      select={(row) => selectRow(row, props.contents)}
    />
  );
}

function selectedIn({ of }: Contents): number | undefined {
  return selectedRow.value?.contents.of === of ? selectedRow.value.row.id : undefined;
}
