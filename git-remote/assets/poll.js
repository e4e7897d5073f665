// Asking the gateway what has changed. `data-live` gives the address to poll.

import { CLICK_WITHIN_MS, isBusy } from "./input.js";
import { all, fetchPage, pause, say } from "./page.js";
import { refresh, renewTokens } from "./regions.js";

const POLL_EVERY_MS = 3000;
/** How often a page with nothing to refresh asks whether its sign-in has ended. */
const CHECK_SESSION_EVERY_MS = 60_000;

/**
 * The page's one poll. Without a `data-live` address, it only asks now and then whether the sign-in has ended.
 * @returns {Promise<never>}
 */
export async function keepFresh() {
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
 * Follows a link of the sign-in page once the browser has signed in, as from another tab.
 * @param {HTMLAnchorElement} link
 * @returns {Promise<void>}
 */
export async function continueWhenSignedIn(link) {
  do await pause(POLL_EVERY_MS);
  while (!(await fetchPage("/session").catch(() => null)));
  location.replace(link.href);
}
