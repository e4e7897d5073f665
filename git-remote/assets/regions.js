// Refreshing each element that has an id and `data-fresh`, without losing what the person was doing there.

import { restoreDrafts } from "./drafts.js";
import { all, isField } from "./page.js";

/** How long a person needs to notice that a button has taken the place of another control. */
const NOTICE_WITHIN_MS = 1000;
const CONTROLS = "a, button, summary, input, select, textarea";

/**
 * What a form acts on: its address, and its hidden fields apart from those that every form has.
 * @param {HTMLFormElement | null} form
 * @returns {string[]}
 */
function subjectOf(form) {
  if (!form) return [];
  const hidden = all(form, "[type=hidden]:not([name=csrf], [name=form_id])");
  return [form.getAttribute("action") ?? "", ...hidden.map((field) => field.outerHTML)];
}

/**
 * The same for two elements that do the same thing, in this rendering of the page or in another.
 * @param {Element} element
 * @returns {string}
 */
function meaningOf(element) {
  const names = ["id", "name", "type", "href", "formaction"].map((name) => element.getAttribute(name));
  const form = element.closest("form");
  let more = [form?.getAttribute("action")];
  if (element.matches("button, [type=radio], [type=checkbox]")) {
    more = [element.getAttribute("value"), ...subjectOf(form)];
  } else if (element.matches("details, summary")) {
    const details = element.closest("details");
    more = [details?.querySelector("summary")?.textContent, ...subjectOf(details?.querySelector("form") ?? null)];
  }
  return JSON.stringify([element.tagName, ...names, ...more]);
}

/**
 * A region's controls and `details`, each under its meaning and its number among those with that meaning.
 * @param {Element} region
 * @returns {Map<string, HTMLElement>}
 */
function partsOf(region) {
  const [parts, counts] = [new Map(), new Map()];
  for (const part of all(region, `details, ${CONTROLS}`)) {
    const meaning = meaningOf(part);
    counts.set(meaning, (counts.get(meaning) ?? 0) + 1);
    parts.set(`${meaning} ${counts.get(meaning)}`, part);
  }
  return parts;
}

/**
 * Puts `fresh` in the place of `region`, with what was typed, opened and focused there.
 * @param {HTMLElement} region
 * @param {HTMLElement} fresh
 */
function replace(region, fresh) {
  const [before, focused, scrolled] = [partsOf(region), document.activeElement, region.scrollTop];
  const hadFocus = region.contains(focused);
  region.replaceWith(fresh);
  fresh.scrollTop = scrolled;
  restoreDrafts(fresh);
  for (const [key, part] of partsOf(fresh)) {
    const old = before.get(key);
    if (old instanceof HTMLDetailsElement && part instanceof HTMLDetailsElement) part.open = old.open;
    if (old instanceof HTMLSelectElement && part instanceof HTMLSelectElement) part.value = old.value;
    if (old instanceof HTMLInputElement && part instanceof HTMLInputElement) part.checked = old.checked;
    // A form keeps its id, so that a second click is still known as a repeat of the first.
    if (isField(old) && isField(part) && (old.type !== "hidden" || old.name === "form_id")) part.value = old.value;
    if (old !== focused) continue;
    part.focus({ preventScroll: true });
    if (isField(old) && isField(part) && old.selectionStart !== null) {
      part.setSelectionRange(old.selectionStart, old.selectionEnd);
    }
  }
  if (hadFocus && !fresh.contains(document.activeElement)) {
    fresh.tabIndex = -1;
    fresh.focus({ preventScroll: true });
  }
}

/**
 * A region's HTML without the ids of its forms, which differ in every rendering.
 * @param {Element | null} region
 * @returns {string}
 */
function contentOf(region) {
  return region?.outerHTML.replaceAll(/<input type="hidden" name="form_id" value="\w*">/g, "") ?? "";
}

/** Each region as the gateway last rendered it, by id. */
const rendered = new Map(all(document, "[id][data-fresh]").map((region) => [region.id, contentOf(region)]));

/** Who was signed in when this page was rendered. */
const viewer = document.querySelector("#viewer a")?.textContent;

/**
 * Lets every form go on working after the same person has signed in again.
 * @param {Document} page
 */
export function renewTokens(page) {
  const token = page.querySelector("[name=csrf]");
  if (!isField(token) || page.querySelector("#viewer a")?.textContent !== viewer) return;
  for (const field of all(document, "[name=csrf]").filter(isField)) field.value = token.value;
}

/** Where each control was before the latest refresh that changed something. */
let earlier = { at: -Infinity, places: /** @type {{ meaning: string, box: DOMRect }[]} */ ([]) };

/**
 * Replaces the regions that differ in `page`. One that `page` lacks is hidden until a later page has it.
 * @param {Document} page
 */
export function refresh(page) {
  document.title = page.title;
  const changed = [...rendered].filter(([id, content]) => contentOf(page.getElementById(id)) !== content);
  if (changed.length === 0) return;
  const visible = all(document, CONTROLS).filter((control) => control.checkVisibility?.() ?? true);
  const places = visible.map((control) => ({ meaning: meaningOf(control), box: control.getBoundingClientRect() }));
  earlier = { at: performance.now(), places };
  for (const [id] of changed) {
    const [region, fresh] = [document.getElementById(id), page.getElementById(id)];
    if (region && fresh) {
      rendered.set(id, contentOf(fresh));
      replace(region, document.importNode(fresh, true));
    } else if (region) {
      rendered.set(id, "");
      region.hidden = true;
    }
  }
}

/**
 * Whether a click is on a button that stands where another control stood a moment ago.
 * @param {MouseEvent} click
 * @param {Element} button
 * @returns {boolean}
 */
export function isMisplaced({ detail, clientX: x, clientY: y }, button) {
  if (detail === 0 || performance.now() > earlier.at + NOTICE_WITHIN_MS) return false;
  const there = earlier.places.filter(({ box }) => box.left <= x && x < box.right && box.top <= y && y < box.bottom);
  return there.length > 0 && there.every(({ meaning }) => meaning !== meaningOf(button));
}
