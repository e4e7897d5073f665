// What the console cannot do without a script: keep a list fresh, load more in place, and copy.

const POLL_EVERY_MS = 3000;

/**
 * One element of another page of the console.
 * @param {string} address
 * @param {string} selector
 * @returns {Promise<HTMLElement>}
 */
async function fetchElement(address, selector) {
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const element = page.querySelector(selector);
  if (!response.ok || !(element instanceof HTMLElement)) {
    throw new Error(`${address} has no ${selector}`);
  }
  return element;
}

/**
 * Refreshes a region for as long as it has a `data-live` address.
 * @param {HTMLElement} region
 * @returns {Promise<void>}
 */
async function keepFresh(region) {
  let address = region.dataset.live;
  while (address) {
    await new Promise((resolve) => setTimeout(resolve, POLL_EVERY_MS));
    const fresh = await fetchElement(address, `#${region.id}`).catch(() => null);
    region.classList.toggle("outdated", !fresh);
    if (!fresh) continue;
    address = fresh.dataset.live;
    document.title = fresh.ownerDocument.title;
    if (fresh.innerHTML === region.innerHTML) continue;
    const focused = region.querySelector("a:focus")?.getAttribute("href");
    region.replaceChildren(...fresh.childNodes);
    [...region.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  }
}

/**
 * Puts what a link leads to in the place of its slot. If that fails, follows the link.
 * @param {HTMLAnchorElement} link
 * @returns {Promise<void>}
 */
async function loadInPlace(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const part = await fetchElement(link.href, link.dataset.load || "[data-part]");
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
  if (!(event.target instanceof Element) || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const control = event.target.closest("[data-load], [data-copy]");
  if (!control) return;
  event.preventDefault();
  void (control instanceof HTMLAnchorElement ? loadInPlace(control) : copy(control));
});

document.documentElement.classList.add("scripted");
for (const region of document.querySelectorAll("[data-live]")) {
  if (region instanceof HTMLElement) void keepFresh(region);
}
