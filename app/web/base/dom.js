// Building elements. Strings only ever become text nodes, so no name or metadata can turn into markup.

const present = (child) => child !== null && child !== undefined && child !== false;

/** h("button.primary", {onclick, "aria-label": "Go"}, ...children). Null and false are left out. */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (!present(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

/** Text in which `backticks` mark code, as in the service's messages. */
export function prose(text) {
  return text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));
}

/** The key of a shortcut in lower case, or null while the user is typing or holding a modifier. */
export function shortcut(event) {
  const typing = event.target.closest?.("input:not([type=checkbox]), textarea, select");
  return typing || event.ctrlKey || event.metaKey || event.altKey ? null : event.key.toLowerCase();
}

/** Calls `work` again and again while the tab is in view, until `signal` aborts. */
export function repeat(milliseconds, signal, work) {
  setTimeout(async () => {
    if (signal.aborted) return;
    if (!document.hidden) await work().catch(() => {}); // the next round tries again
    repeat(milliseconds, signal, work);
  }, milliseconds);
}
