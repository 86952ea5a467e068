// Building elements. Strings only ever become text nodes, so no name or metadata can turn into markup.

import { hold } from "./input.js";

/** @param {unknown} value */
const isPresent = (value) => value !== null && value !== undefined && value !== false;

/**
 * Make an element: h("button.primary", {onclick, "aria-label": "Go"}, ...children). Null and false are left out.
 * @template {string} Selector @param {Selector} selector @param {Properties} [properties] @param {Child[]} children
 * @returns {ElementOf<Selector>}
 */
export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return /** @type {ElementOf<Selector>} */ (fill(element, children));
}

/** Replace an element's children. @template {Element} E @param {E} element @param {Child[]} children */
export function fill(element, ...children) {
  /** @param {Child} child */
  function add(child) {
    if (Array.isArray(child)) child.forEach(add);
    else if (isPresent(child)) element.append(child instanceof Node ? child : String(child));
  }
  element.replaceChildren();
  add(children);
  return element;
}

/**
 * Put an element's children in the given order. Moving the one with the focus or the pointer would lose a key or a
 * click, so the others move round it.
 * @param {Element} parent @param {Element[]} children
 */
export function arrange(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child.parentNode === parent && (child === next || child.matches(":hover, :focus-within"))) {
      while (next && next !== child) {
        const following = next.nextElementSibling;
        next.remove();
        next = following;
      }
      next = child.nextElementSibling;
    } else parent.insertBefore(child, next);
  }
}

/**
 * Make a function that shows a list of items in `parent`. An item keeps its element as long as it keeps its key.
 * Elements that take the place of others are held.
 * @template T @param {Element} parent @param {(item: T) => HTMLElement} create @param {(item: T) => unknown} [keyOf]
 */
export function keyedList(parent, create, keyOf = (item) => item) {
  /** @type {Map<string, HTMLElement>} */
  let elements = new Map();
  return (/** @type {T[]} */ items) => {
    const before = [...elements.values()];
    const keys = items.map((item) => JSON.stringify(keyOf(item)));
    elements = new Map(keys.map((key, at) => [key, elements.get(key) ?? create(items[at])]));
    const after = [...elements.values()];
    arrange(parent, after);
    if (parent.isConnected) hold(after.filter((element, at) => at < before.length && element !== before[at]));
  };
}

/** Turn `backticks` into code, as in the service's messages. @param {string} text */
export const prose = (text) => text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));
