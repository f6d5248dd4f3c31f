// Gives the views that are about one function something to show before the user has picked one.

import { useEffect } from "preact/hooks";
import type { TableQuery } from "protocol";
import { useQuery } from "../query";
import { selectedFunction, selectedPlace, selectFunction } from "../selection";

/** Selects the function of the costliest line, preferring one whose source is known. */
export function useCostliest(): void {
  const isNeeded = !selectedFunction.value && !selectedPlace.value;
  const rows = useQuery("table", isNeeded ? LINES : undefined).answer?.rows;
  useEffect(() => {
    const row = rows?.find(({ place }) => place) ?? rows?.[0];
    if (isNeeded && row?.function) selectFunction(row.function, row.place);
  }, [rows]);
}

const LINES: TableQuery = {
  contents: { of: "lines" },
  metrics: [],
  sort: null,
  search: "",
  offset: 1,
  limit: 20,
  find: null,
};
