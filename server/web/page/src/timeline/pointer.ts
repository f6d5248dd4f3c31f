// What dragging and the wheel do on the ruler and in the lanes.

import { clamp, drag } from "../controls/gestures";
import { outlined, pan, selectTime, show, timeAt, width, zoom } from "./axis";

/** Pixels from the left of the lanes' pictures. */
export function xIn({ clientX }: MouseEvent): number {
  return clamp(
    clientX - (document.querySelector(".ruler")?.getBoundingClientRect().left ?? 0),
    0,
    width.peek(),
  );
}

/** Drags out a stretch of time, from `anchor` to the pointer. */
export function outline(
  start: PointerEvent,
  purpose: "zoom" | "select",
  click?: (event: PointerEvent) => void,
  anchor = timeAt(xIn(start)),
): void {
  drag(start, {
    move: (_dx, _dy, event) => {
      const time = timeAt(xIn(event));
      outlined.value = { stretch: [Math.min(anchor, time), Math.max(anchor, time)], purpose };
    },
    drop: () => {
      const stretch = outlined.peek()?.stretch;
      if (stretch && stretch[1] - stretch[0] > timeAt(2) - timeAt(0))
        (purpose === "zoom" ? show : selectTime)(stretch);
    },
    click,
    end: () => (outlined.value = null),
  });
}

/** The plain wheel is left to the lanes while there are more of them than fit. A pinch comes with Ctrl. */
export function turn(event: WheelEvent, canScroll: boolean): void {
  const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
  const [dx, dy] = [event.deltaX * pixels, event.deltaY * pixels];
  if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) pan(dx || dy);
  else if (event.ctrlKey || event.metaKey || !canScroll) zoom(1.004 ** clamp(dy, -200, 200), xIn(event));
  else return;
  event.preventDefault();
}
