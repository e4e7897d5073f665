// The script of every page: loading more in place, copying, and starting the other modules.

import { restoreDrafts } from "./drafts.js";
import { press } from "./input.js";
import { fetchPage, say } from "./page.js";
import { continueWhenSignedIn, keepFresh } from "./poll.js";
import { closePopoversAround } from "./popovers.js";
import { isMisplaced } from "./regions.js";

const BUTTONS = "form button:not([type=button])";

/**
 * Puts what a link leads to in the place of its slot. If that fails, follows the link.
 * @param {HTMLAnchorElement} link
 * @returns {Promise<void>}
 */
async function loadInPlace(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const part = (await fetchPage(link.href))?.querySelector(link.dataset.load || "[data-part]");
    if (!part) return location.assign(link.href);
    const first = part.firstElementChild;
    link.closest("[data-slot]")?.replaceWith(...part.childNodes);
    if (first instanceof HTMLElement) {
      if (first.tabIndex < 0) first.tabIndex = -1;
      first.focus({ preventScroll: true });
    }
  } catch {
    location.assign(link.href);
  }
}

/**
 * Copies the text before a button. Where the browser forbids that, it is left selected.
 * @param {Element} button
 * @returns {Promise<void>}
 */
async function copy(button) {
  const text = button.previousElementSibling;
  if (!text) return;
  getSelection()?.selectAllChildren(text);
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected";
  }
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  const button = event.target.closest(BUTTONS);
  if (button && isMisplaced(event, button)) {
    event.preventDefault();
    return say("The page changed just as you clicked, so nothing was sent. Look again, then click.");
  }
  // A drag that selects text in a popover may end outside it.
  closePopoversAround(event.detail > 0 ? press.target : event.target);
  const control = event.target.closest("[data-load], [data-copy]");
  if (!control || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  void (control instanceof HTMLAnchorElement ? loadInPlace(control) : copy(control));
});

document.documentElement.classList.add("scripted");
restoreDrafts(document);
const onward = document.querySelector("[data-continue]");
if (onward instanceof HTMLAnchorElement) void continueWhenSignedIn(onward);
else if (document.getElementById("viewer")) void keepFresh();
