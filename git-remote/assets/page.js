// Talking to the gateway, and to the person.

/**
 * Another page of the console, or null if the browser is not signed in.
 * @param {string} address
 * @returns {Promise<Document | null>}
 */
export async function fetchPage(address) {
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
export function all(root, selector) {
  return [...root.querySelectorAll(selector)].filter((element) => element instanceof HTMLElement);
}

/**
 * Waits, but no longer than until the person comes back to this tab.
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
export function pause(milliseconds) {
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
export function say(text, signInAddress) {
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

/**
 * @param {unknown} element
 * @returns {element is HTMLInputElement | HTMLTextAreaElement}
 */
export function isField(element) {
  return element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement;
}
