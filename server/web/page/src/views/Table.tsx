// Every table: it holds only the rows in view, and the server sorts and searches.
// biome-ignore-all lint/a11y/useSemanticElements: a <table> cannot place its rows at will.
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid keeps the focus, since its rows come and go.

import { useSignal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Column, Contents, Row, Sort, TableQuery } from "protocol";
import { colouring } from "../colours";
import { ask } from "../connection";
import { Empty, Figure } from "../controls/choices";
import { clamp, keys, scrollToShow, useViewport } from "../controls/gestures";
import { Icon, Swatch } from "../controls/icons";
import { type Item, openMenu } from "../controls/popup";
import { preferences } from "../preferences";
import { useQuery } from "../query";
import { functionMenu, openSource, search } from "../selection";
import { experiment, report } from "../session";
import { fileName, shortened } from "../words";

export interface TableProps {
  label: string;
  contents: Contents;
  /** Of the name and of the note. */
  titles: [string, string];
  selected: number | undefined;
  select: (row: Row) => void;
  /** What a double click or Enter does; without it, they open the source. */
  activate?: (row: Row) => void;
  toggle?: (row: Row) => void;
  menu?: (row: Row) => Item[];
  isMarked?: (row: Row) => boolean;
  /** Shows just so many rows, whatever the search. */
  preview?: number;
}

export function Table(props: TableProps) {
  const { label, contents, titles, selected, select, toggle, preview } = props;
  const isListing = contents.of === "source" || contents.of === "disassembly";
  const scroller = useRef<HTMLDivElement>(null);
  const { height, top } = useViewport(scroller);
  const sort = useSignal<Sort | null>(null);
  /** The other end of a selection of several rows. */
  const anchor = useSignal<number | null>(null);
  /** A position that the keys went to before its row had come. */
  const awaited = useRef<number | null>(null);

  const query: TableQuery = {
    contents,
    metrics: preferences.metrics.value,
    sort: sort.value,
    search: preview || contents.of === "disassembly" ? "" : search.value,
    offset: Math.max(0, Math.floor(top / ROW / BATCH) - 1) * BATCH,
    limit: preview ?? (Math.ceil(height / ROW / BATCH) + 3) * BATCH,
    find: selected ?? null,
  };
  const { answer: table, asked, error } = useQuery("table", query);
  const count = Math.min(table?.count ?? 0, preview ?? Number.POSITIVE_INFINITY);
  const rowAt = (position: number) => table?.rows[position - table.offset];
  const loaded = table?.rows.findIndex(({ id }) => id === selected) ?? -1;
  const found = asked?.find === (selected ?? null) ? (table?.found ?? null) : null;
  const cursor = table && loaded >= 0 ? table.offset + loaded : selected === undefined ? null : found;
  const range =
    cursor === null
      ? null
      : ([Math.min(cursor, anchor.value ?? cursor), Math.max(cursor, anchor.value ?? cursor)] as const);

  const goTo = (wanted: number, extend = false) => {
    const position = clamp(wanted, 0, count - 1);
    const row = rowAt(position);
    anchor.value = extend ? (anchor.value ?? cursor) : null;
    awaited.current = row ? null : position;
    if (row) select(row);
    scrollToShow(scroller.current, position * ROW, (position + 1) * ROW + HEADER);
  };
  const revealed = useRef("");
  useLayoutEffect(() => {
    if (awaited.current !== null && rowAt(awaited.current)) goTo(awaited.current, anchor.value !== null);
    const [box, what] = [scroller.current, JSON.stringify([asked?.find, isListing && asked?.contents])];
    if (!box || found === null || revealed.current === what || preview) return;
    revealed.current = what;
    const isSeen =
      found * ROW >= box.scrollTop - ROW && found * ROW + HEADER < box.scrollTop + box.clientHeight;
    if (!isSeen) box.scrollTop = found * ROW - box.clientHeight / 3;
  }, [table]);

  const copy = async (offset: number, limit: number) => {
    await ask("copy", { ...query, offset, limit })
      .then((text) => navigator.clipboard.writeText(text))
      .catch(report);
  };
  const copySelected = () => (range ? copy(range[0], range[1] - range[0] + 1) : copy(0, count));
  // A menu outlives the render that opened it, and its right click may have changed the selection.
  const latestCopy = useRef(copySelected);
  latestCopy.current = copySelected;
  const activate =
    props.activate ?? ((row: Row) => (row.function || row.place) && openSource(row.function, row.place));
  const showMenu = (event: MouseEvent, row: Row | undefined) => {
    const own = row
      ? [...(props.menu?.(row) ?? []), ...(row.function ? functionMenu(row.function, row.place) : [])]
      : [];
    openMenu(event, [
      ...own,
      ["Copy Selected Rows", () => latestCopy.current(), "Ctrl+C"],
      ["Copy All Rows", () => copy(0, count)],
    ]);
  };
  const current = cursor === null ? undefined : rowAt(cursor);
  const move = (rows: number) => (event: KeyboardEvent) =>
    goTo((awaited.current ?? cursor ?? -1) + rows, event.shiftKey);
  const parent = () => {
    const above =
      table?.rows.slice(0, loaded).findLastIndex(({ depth }) => depth < (current?.depth ?? 0)) ?? -1;
    if (table && above >= 0) goTo(table.offset + above);
  };
  const onKeyDown = keys({
    ArrowDown: move(1),
    ArrowUp: move(-1),
    PageDown: move(Math.floor(height / ROW) - 2),
    PageUp: move(2 - Math.floor(height / ROW)),
    End: move(count),
    Home: move(-count),
    ArrowRight: toggle && ((event) => (current?.open === false ? toggle(current) : move(1)(event))),
    ArrowLeft: toggle && (() => (current?.open ? toggle(current) : parent())),
    Enter: () => current && activate(current),
    "Ctrl+c": copySelected,
    "Ctrl+a": () => {
      goTo(0);
      anchor.value = count - 1;
    },
  });

  const caption = table?.caption ?? "";
  const columns = table?.columns ?? [];
  const heading = (key: string, className: string, content: ComponentChildren) => {
    const descending = table?.sort?.column === key ? table.sort.descending : undefined;
    const resort = () => {
      anchor.value = null;
      sort.value = { column: key, descending: descending === undefined ? className === "cost" : !descending };
    };
    return (
      <div
        key={key}
        role="columnheader"
        class={className}
        aria-sort={descending === undefined ? undefined : descending ? "descending" : "ascending"}
      >
        <button
          type="button"
          disabled={!table?.sort}
          onClick={resort}
          onKeyDown={(event) => event.stopPropagation()}
        >
          {content}
          {descending !== undefined && <Icon name={descending ? "down" : "up"} />}
        </button>
      </div>
    );
  };
  return (
    <div
      ref={scroller}
      class={`table ${contents.of} ${isListing ? "listing" : ""}`}
      role="treegrid"
      aria-label={label}
      aria-rowcount={count}
      aria-busy={JSON.stringify(asked) !== JSON.stringify(query)}
      tabIndex={0}
      style={{ "--costs": columns.length }}
      onKeyDown={onKeyDown}
      onContextMenu={(event) => showMenu(event, current)}
    >
      <div role="row" class="row header">
        {columns.map((column) => heading(column.key, "cost", columnTitle(column)))}
        {heading(
          "name",
          "name",
          isListing && count > 0 ? (
            <span title={caption}>{contents.of === "source" ? fileName(caption) : caption}</span>
          ) : (
            titles[0]
          ),
        )}
        {heading("note", "note", titles[1])}
      </div>
      <div role="rowgroup" class="rows" style={{ height: `${count * ROW}px` }}>
        {table?.rows.map((row, index) => {
          const position = table.offset + index;
          const isSelected = !!range && position >= range[0] && position <= range[1];
          return (
            <div
              key={row.id}
              role="row"
              class={`row ${props.isMarked?.(row) ? "marked" : ""} ${row.id === 0 ? "total" : ""}`}
              aria-selected={isSelected}
              aria-level={toggle && row.depth}
              aria-expanded={row.open ?? undefined}
              style={{ top: `${position * ROW}px` }}
              onPointerDown={(event) => (event.button === 0 || !isSelected) && goTo(position, event.shiftKey)}
              onDblClick={() => activate(row)}
              onContextMenu={(event) => showMenu(event, row)}
            >
              <Cells row={row} isListing={isListing} toggle={toggle} />
            </div>
          );
        })}
      </div>
      {(error || table?.count === 0) && <Empty>{error ?? whyEmpty(query.search, table?.caption)}</Empty>}
    </div>
  );
}

const ROW = 22;
const LONGEST_NAME = 90;
const HEADER = 24;
/** Rows are asked for in batches, so that scrolling a little asks nothing. */
const BATCH = 16;

function Cells({ row, isListing, toggle }: { row: Row; isListing: boolean; toggle?: (row: Row) => void }) {
  const stop = (event: Event) => event.stopPropagation();
  return (
    <>
      {row.costs.map((cost) => (
        <div role="gridcell" class="cost">
          <Figure cost={cost} />
        </div>
      ))}
      <div role="gridcell" class="name" title={row.name} style={{ "--depth": Math.max(row.depth - 1, 0) }}>
        {toggle && row.id !== 0 && (
          <button
            type="button"
            class="twisty"
            tabIndex={-1}
            aria-label={row.open ? "Collapse" : "Expand"}
            disabled={row.open === null}
            onClick={() => toggle(row)}
            onDblClick={stop}
          >
            <Icon name={row.open ? "down" : "right"} />
          </button>
        )}
        {row.function && !isListing && <Swatch colour={colouring.value(row.name)} />}
        <span>{row.function && !isListing ? shortened(row.name, LONGEST_NAME) : row.name}</span>
      </div>
      <div role="gridcell" class="note" title={row.place?.path ?? row.function?.module}>
        {row.note}
      </div>
    </>
  );
}

function columnTitle({ metric, part }: Column): ComponentChildren {
  return (
    <span>
      <span class="metric">{metric}</span> <span class="quiet">{part}</span>
    </span>
  );
}

function whyEmpty(searched: string, caption: string | null | undefined): string {
  if (searched) return `Nothing here matches “${searched}”.`;
  return (
    caption ?? `Nothing here has any ${experiment.value?.metric}. Choose another metric, or clear a filter.`
  );
}
