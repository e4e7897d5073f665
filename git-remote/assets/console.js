// What the console cannot do without a script: keep a page fresh, keep typed text, close popovers,
// load more in place, and copy.

const POLL_EVERY_MS = 3000;
/** How often a page with nothing to refresh asks whether its sign-in has ended. */
const CHECK_SESSION_EVERY_MS = 60_000;
/** How long after a press its click may still be on the way. */
const CLICK_WITHIN_MS = 300;
/** How long a person needs to notice that a button has taken the place of another control. */
const NOTICE_WITHIN_MS = 1000;

const POPOVERS = "details.popover, details.confirm";
const BUTTONS = "form button:not([type=button])";
const CONTROLS = "a, button, summary, input, select, textarea";

// Talking to the gateway, and to the person.

/**
 * Another page of the console, or null if the browser is not signed in.
 * @param {string} address
 * @returns {Promise<Document | null>}
 */
async function fetchPage(address) {
  const response = await fetch(address, { redirect: "manual" });
  if (response.type === "opaqueredirect") return null;
  if (!response.ok) throw new Error(`${address} answered ${response.status}`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

/**
 * @param {ParentNode} root
 * @param {string} selector
 * @returns {HTMLElement[]}
 */
function all(root, selector) {
  return [...root.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/**
 * Waits, but no longer than until the person comes back to this tab.
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
function pause(milliseconds) {
  return new Promise((resolve) => {
    const timer = setTimeout(end, milliseconds);
    addEventListener("focus", end);
    function end() {
      clearTimeout(timer);
      removeEventListener("focus", end);
      resolve();
    }
  });
}

/**
 * Shows a message at the foot of the window, in place of any other. Empty text removes the message.
 * @param {string} text
 * @param {string} [signInAddress]
 */
function say(text, signInAddress) {
  const shown = document.querySelector(".alert");
  if (shown?.firstChild?.textContent === text) return;
  shown?.remove();
  if (!text) return;
  const alert = Object.assign(document.createElement("p"), { className: "alert notice bad", role: "alert" });
  alert.append(text);
  if (signInAddress) {
    alert.append(" ", Object.assign(document.createElement("a"), { href: signInAddress, text: "Sign in again" }));
  }
  document.body.append(alert);
}

// What the person is in the middle of.

/** The latest press of a mouse button or finger. `ended` is Infinity while it lasts. */
let press = { target: /** @type {EventTarget | null} */ (null), ended: -Infinity };
let isComposing = false;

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
function isClicking() {
  return performance.now() < press.ended + CLICK_WITHIN_MS;
}

// Live pages. `data-live` gives the address to poll, and each element with an id and `data-fresh` is refreshed.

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
 * @param {unknown} element
 * @returns {element is HTMLInputElement | HTMLTextAreaElement}
 */
function isField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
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
function renewTokens(page) {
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
function refresh(page) {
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
function isMisplaced({ detail, clientX: x, clientY: y }, button) {
  if (detail === 0 || performance.now() > earlier.at + NOTICE_WITHIN_MS) return false;
  const there = earlier.places.filter(({ box }) => box.left <= x && x < box.right && box.top <= y && y < box.bottom);
  return there.length > 0 && there.every(({ meaning }) => meaning !== meaningOf(button));
}

/**
 * The page's one poll. Without a `data-live` address, it only asks now and then whether the sign-in has ended.
 * @returns {Promise<never>}
 */
async function keepFresh() {
  let address = all(document, "[data-live]")[0]?.dataset.live;
  for (;;) {
    await pause(address ? POLL_EVERY_MS : CHECK_SESSION_EVERY_MS);
    const page = await fetchPage(address ?? "/session").catch(() => undefined);
    if (page === null) {
      const next = new URLSearchParams({ next: location.pathname + location.search });
      say("Your sign-in has ended. This page is not up to date, and its buttons record nothing.", `/login?${next}`);
      continue;
    }
    say(address && !page ? "This page is not up to date. If that lasts, reload it." : "");
    if (!address || !page) continue;
    while (isBusy()) await pause(CLICK_WITHIN_MS);
    refresh(page);
    renewTokens(page);
    address = all(page, "[data-live]")[0]?.dataset.live;
  }
}

/**
 * Whether a refresh now would lose a click, or a character that is being composed.
 * @returns {boolean}
 */
function isBusy() {
  return isClicking() || isComposing || document.querySelector("button:active, summary:active") !== null;
}

/**
 * Follows a link of the sign-in page once the browser has signed in, as from another tab.
 * @param {HTMLAnchorElement} link
 * @returns {Promise<void>}
 */
async function continueWhenSignedIn(link) {
  do await pause(POLL_EVERY_MS);
  while (!(await fetchPage("/session").catch(() => null)));
  location.replace(link.href);
}

// Drafts. The text of a field with `data-draft` stays in this tab, under that key, until its form is sent.

/**
 * @param {(storage: Storage) => void} use Is not called to its end where the browser forbids storage, or has no room.
 */
function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {
    // The page works without drafts.
  }
}

/** @param {unknown} field */
function saveDraft(field) {
  if (!isField(field) || !field.dataset.draft) return;
  withStorage((storage) => storage.setItem(`draft ${field.dataset.draft}`, field.value));
}

/** @param {ParentNode} root */
function restoreDrafts(root) {
  for (const field of all(root, "[data-draft]").filter(isField)) {
    if (field.value) saveDraft(field);
    else withStorage((storage) => (field.value = storage.getItem(`draft ${field.dataset.draft}`) ?? ""));
  }
}

document.addEventListener("input", ({ target }) => saveDraft(target));
document.addEventListener("submit", ({ target }) => {
  if (!(target instanceof HTMLFormElement)) return;
  withStorage((storage) => {
    if (target.getAttribute("action") === "/logout") storage.clear();
    for (const field of all(target, "[data-draft]")) storage.removeItem(`draft ${field.dataset.draft}`);
  });
});

// A page that Back brings out of the browser's memory gets new form ids, as a page that is loaded again does.
addEventListener("pageshow", ({ persisted }) => {
  if (!persisted) return;
  for (const field of all(document, "[name=form_id]").filter(isField)) {
    field.value = crypto.getRandomValues(new Uint32Array(6)).join("_");
  }
});

// Popovers.

/**
 * Closes each popover that `target` is not in. One that had the focus gives it to its button.
 * @param {EventTarget | null} target
 */
function closePopoversAround(target) {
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

// Loading in place, and copying.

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
