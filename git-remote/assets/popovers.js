// Closing popovers.

import { isClicking, isComposing } from "./input.js";
import { all } from "./page.js";

const POPOVERS = "details.popover, details.confirm";

/**
 * Closes each popover that `target` is not in. One that had the focus gives it to its button.
 * @param {EventTarget | null} target
 */
export function closePopoversAround(target) {
  for (const popover of all(document, `:is(${POPOVERS})[open]`)) {
    if (target instanceof Node && popover.contains(target)) continue;
    const focused = document.activeElement;
    popover.removeAttribute("open");
    if (popover.contains(focused) || focused === document.body) {
      popover.querySelector("summary")?.focus({ preventScroll: true });
    }
  }
}

document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && !isComposing) closePopoversAround(null);
});
// Closing can move the page, so during a press it waits for the click.
document.addEventListener("focusin", ({ target }) => {
  if (!isClicking()) closePopoversAround(target);
});
document.addEventListener("keyup", ({ key }) => {
  if (key === "Tab") closePopoversAround(document.activeElement);
});
