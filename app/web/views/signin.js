// Signing in with a key.

import { fill, h, prose } from "../base/browser/dom.js";
import { expected, Problem } from "../base/service/problems.js";
import { signIn } from "../base/service/session.js";
import { refresh } from "../base/service/store.js";
import { button, field } from "../components/common/controls.js";
import { brand } from "../components/shell/shell.js";

/** @param {string | null} complaint Why the user has to sign in. */
export function signInView(complaint) {
  const problem = h("p.problem", { role: "alert" }, complaint);
  const key = h("input", { type: "password", required: true, autocomplete: "current-password", placeholder: "lk_…" });
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const secret = key.value.trim();
    try {
      if (/[^ -~]/.test(secret))
        throw new Problem("This is no key: it holds a character that keys do not. Copy it again.");
      await signIn("Bearer", secret);
      await refresh();
    } catch (error) {
      fill(problem, prose(expected(error).message));
    }
  }
  const form = h(
    "form.card.stack.signin",
    { onsubmit },
    h("h1.brand", {}, brand()),
    h("p.muted", {}, "Image search that learns what you mean by similar."),
    field(
      "Key",
      key,
      "Open the link that `likelens serve` printed, or paste a key. `likelens keys admin` prints the admin key.",
    ),
    problem,
    button("Sign in", null, { kind: "primary", type: "submit" }),
  );
  return h("main.alone", {}, form);
}
