// What the person is in the middle of.

/** How long after a press its click may still be on the way. */
export const CLICK_WITHIN_MS = 300;

/** The latest press of a mouse button or finger. `ended` is Infinity while it lasts. */
export let press = { target: /** @type {EventTarget | null} */ (null), ended: -Infinity };
export let isComposing = false;

addEventListener("pointerdown", ({ target }) => (press = { target, ended: Infinity }), true);
// A menu that the browser opens takes the release of the press for itself.
for (const type of ["pointerup", "pointercancel", "contextmenu", "keydown", "change"]) {
  addEventListener(type, () => (press.ended = Math.min(press.ended, performance.now())), true);
}
addEventListener("pointermove", ({ buttons }) => {
  if (!buttons) press.ended = Math.min(press.ended, performance.now());
});
addEventListener("compositionstart", () => (isComposing = true));
addEventListener("compositionend", () => (isComposing = false));

/** @returns {boolean} */
export function isClicking() {
  return performance.now() < press.ended + CLICK_WITHIN_MS;
}

/**
 * Whether a refresh now would lose a click, or a character that is being composed.
 * @returns {boolean}
 */
export function isBusy() {
  return isClicking() || isComposing || document.querySelector("button:active, summary:active") !== null;
}
