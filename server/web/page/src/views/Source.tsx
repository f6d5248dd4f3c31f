// A source file with each line's cost, beside the machine code of the selected function.

import { batch, signal, useSignal } from "@preact/signals";
import type { Contents, Row } from "protocol";
import { Empty, Segments } from "../controls/choices";
import { selectedFunction, selectedPlace, selectRow } from "../selection";
import { fileName } from "../words";
import { useCostliest } from "./costliest";
import { Table } from "./Table";

export function Source() {
  useCostliest();
  const [fn, place] = [selectedFunction.value, selectedPlace.value];
  const instruction = useSignal<number | undefined>(undefined);
  const select = (contents: Contents) => (row: Row) =>
    batch(() => {
      selectRow(row, contents);
      selectedPlace.value = row.place ?? place;
      instruction.value = contents.of === "disassembly" ? row.id : undefined;
    });
  const source: Contents | null = place && { of: "source", file: place.file };
  const code: Contents | null = fn && { of: "disassembly", function: fn.key };
  const isOfLine = (row: Row) =>
    row.place?.file === place?.file && row.place?.line === place?.line && !!place;
  return (
    <>
      <div class="options">
        <Segments
          label="Listings"
          options={[
            ["source", "Source"],
            ["both", "Both"],
            ["code", "Disassembly"],
          ]}
          value={shown.value}
          choose={(value) => (shown.value = value)}
        />
        {!source && fn && (
          <span class="quiet" role="status">
            {fn.name} has no source lines. If {fileName(fn.module) || "it"} is yours, build it with -g; Expert
            mode shows the lines of libraries.
          </span>
        )}
      </div>
      <div class="listings">
        {source && shown.value !== "code" && (
          <Table
            label="Source"
            contents={source}
            titles={["", ""]}
            selected={place?.line}
            select={select(source)}
          />
        )}
        {code && (shown.value !== "source" || !source) && (
          <Table
            label="Disassembly"
            contents={code}
            titles={["", ""]}
            selected={instruction.value}
            select={select(code)}
            isMarked={isOfLine}
          />
        )}
        {!source && !code && <Empty>Select a function or a line in any view.</Empty>}
      </div>
    </>
  );
}

const shown = signal(innerWidth > 1200 ? "both" : "source");
