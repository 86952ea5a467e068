// Making sure that a click or a key reaches only what the user aimed it at.

const HOLD_MS = 450;
const QUIET_MS = 250;
/** Controls for which a quick second click means something. */
const REPEATABLE = "[aria-pressed], [data-repeats], input, textarea, select";

/** @type {WeakMap<Element, number>} */
const releases = new WeakMap();
let lastInput = 0;
let isByKeyboard = false;

/** Make elements deaf for a moment, as they are moving or have just taken another's place. @param {Element[]} elements */
export function hold(elements) {
  for (const element of elements) {
    element.classList.add("held");
    clearTimeout(releases.get(element));
    releases.set(
      element,
      setTimeout(() => element.classList.remove("held"), HOLD_MS),
    );
  }
}

/** Wait until the user has not clicked or pressed a key for a moment. */
export async function untilQuiet() {
  const remaining = () => lastInput + QUIET_MS - performance.now();
  while (remaining() > 0) await new Promise((resolve) => setTimeout(resolve, remaining()));
}

/** Tell whether the user has moved the focus since they last moved the pointer. */
export const usesKeyboard = () => isByKeyboard;

/** Return a shortcut's key in lower case, or null while the user types or holds a modifier. @param {KeyboardEvent} event */
export function shortcut(event) {
  return isTyping(event) || event.ctrlKey || event.metaKey || event.altKey ? null : event.key?.toLowerCase();
}

/** @param {Event} event */
export const isTyping = (event) => closest(event, "input:not([type=checkbox]), textarea, select") !== null;

/** @param {Event} event @param {string} selector */
const closest = ({ target }, selector) => (target instanceof Element ? target.closest(selector) : null);

/** @param {Event} event */
function drop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** Drop clicks on what is held, the second click of a double click, and the repeats of a held Enter or space. */
export function guardInput() {
  /** @type {Element | null} */
  let clicked = null;
  let pointer = "";
  /** @param {MouseEvent} event */
  function onClick(event) {
    const control = closest(event, "button, a, input, textarea, select");
    const isUnmeant = event.detail > 1 && control && !(control === clicked && control.matches(REPEATABLE));
    if (isUnmeant || closest(event, ".held")) return drop(event);
    [clicked, lastInput] = [control, performance.now()];
  }
  /** @param {KeyboardEvent} event */
  function onKey(event) {
    lastInput = performance.now();
    if (/^(Arrow|Tab|Escape|Enter)/.test(event.key)) isByKeyboard = true;
    if (event.repeat && (event.key === "Enter" || (event.key === " " && closest(event, "button")))) drop(event);
  }
  /** Browsers also report a resting pointer when the page changes under it. @param {PointerEvent} event */
  function onPointer({ screenX, screenY, type }) {
    if (type === "pointerdown" || pointer !== `${screenX} ${screenY}`) isByKeyboard = false;
    pointer = `${screenX} ${screenY}`;
  }
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKey, true);
  addEventListener("pointermove", onPointer, true);
  addEventListener("pointerdown", onPointer, true);
}
