// Drafts. The text of a field with `data-draft` stays in this tab, under that key, until its form is sent.

import { all, isField } from "./page.js";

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
export function restoreDrafts(root) {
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
  // Only the gateway knows whether the unsent form on this page has been sent since.
  if (new URLSearchParams(location.search).has("draft")) return location.reload();
  for (const field of all(document, "[name=form_id]").filter(isField)) {
    field.value = crypto.getRandomValues(new Uint32Array(6)).join("_");
  }
});
