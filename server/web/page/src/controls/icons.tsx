// Line icons on a 16-pixel grid, and the button that shows one.

const PATHS = {
  add: "M8 3v10M3 8h10",
  close: "M4 4l8 8M12 4l-8 8",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  up: "M3.5 10L8 5.5l4.5 4.5",
  down: "M3.5 6L8 10.5 12.5 6",
  zoomIn: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.3 10.3L14 14M5 7h4M7 5v4",
  zoomOut: "M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9zM10.3 10.3L14 14M5 7h4",
  fit: "M1.5 3v10M14.5 3v10M4 8h8M6 6L4 8l2 2M10 6l2 2-2 2",
  range: "M5.5 2.5h-3v11h3M10.5 2.5h3v11h-3M6 8h4",
  colours: "M8 2c2.5 3 4.2 5.2 4.2 7.6a4.2 4.2 0 01-8.4 0C3.8 7.2 5.5 5 8 2zM6 9.8A2 2 0 008 11.7",
  filter: "M2 3.5h12L9.5 9v4.5l-3-1.5V9z",
  attach: "M6 1.5v3M10 1.5v3M4 4.5h8V7a4 4 0 0 1-8 0zM8 11v3.5",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  resume: "M5 3l7.5 5L5 13z",
  snapshot: "M4.5 14V2.5h8l-2 3 2 3h-8",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3.5M8 11.3v1",
  stacks: "M2.5 13.5h11v-3h-11zM3.5 10.5v-3h7v3M5.5 7.5v-3h3v3",
  spans: "M1.5 6.5h5v3h-5zM9.5 6.5h5v3h-5z",
  bars: "M3.5 13V8M6.5 13V3M9.5 13V6M12.5 13V9.5",
  level: "M1.5 13h2V9.5h3V4h4v4h4",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface ToolProps {
  icon: IconName;
  label: string;
  keys?: string;
  disabled?: boolean;
  onClick: (event: MouseEvent) => void;
}

export function Tool({ icon, label, keys, disabled, onClick }: ToolProps) {
  const title = keys ? `${label} (${keys})` : label;
  return (
    <button type="button" class="tool" aria-label={label} title={title} disabled={disabled} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}

export function Swatch({ colour }: { colour: string }) {
  return <i class="swatch" style={{ background: colour }} />;
}
