// What surrounds every view: the navigation and the search bar.

import { go, link } from "../../base/browser/address.js";
import { fill, h } from "../../base/browser/dom.js";
import { switchTheme } from "../../base/browser/theme.js";
import { cancelSearch } from "../../base/search/query.js";
import { hasPictures, may, signOut } from "../../base/service/session.js";
import { announce, currentCollection, state, watch } from "../../base/service/store.js";
import { button, iconButton, select } from "../common/controls.js";
import { showShortcuts } from "../common/dialogs.js";
import { icon } from "../common/icons.js";
import { SearchBar } from "../search/searchbar.js";

export const brand = () => [h("img", { src: "web/icon.svg", alt: "", width: 30, height: 30 }), "likelens"];

/** Tell whether a view is of use with this key and a collection. @param {string} view */
export function isOffered(view, collection = currentCollection()) {
  const pictures = Boolean(collection && hasPictures(collection));
  const needs = {
    duplicates: pictures,
    review: may("write"),
    upload: pictures && may("write"),
    collections: may("admin"),
    jobs: may("admin"),
    keys: may("admin") && !state.key?.collections,
  };
  return needs[/** @type {keyof typeof needs} */ (view)] ?? true;
}

export class Shell {
  searchBar = new SearchBar();
  main = h("main", { tabindex: -1 });
  #view = "browse";
  #nav = h("nav.sidebar", { "aria-label": "Main", onkeydown: (event) => event.key === "Escape" && this.#open(false) });
  #menu = iconButton("menu", "Menu", () => this.#open(true), { "aria-expanded": "false" });
  element = h(
    ".shell",
    {},
    this.#nav,
    h(".scrim", { onclick: () => this.#open(false) }),
    h("header.topbar", {}, this.#menu, this.searchBar.element),
    this.main,
  );

  constructor() {
    const shown = () => [this.#view, state.key, currentCollection()?.uid, state.collections.map(({ name }) => name)];
    watch(undefined, shown, () => this.#showNavigation());
  }

  /** @param {string} view */
  show(view) {
    this.#view = { search: "browse", map: "explore", review: "tags" }[view] ?? view;
    this.#open(false);
    announce();
  }

  /** @param {boolean} isOpen */
  #open(isOpen) {
    const wasOpen = this.element.classList.contains("menu-open");
    this.element.classList.toggle("menu-open", isOpen);
    this.#menu.ariaExpanded = String(isOpen);
    if (isOpen === wasOpen) return;
    /** @type {HTMLElement | null} */
    const next = isOpen ? this.#nav.querySelector(".item") : this.#menu;
    next?.focus();
  }

  #showNavigation() {
    const [collection, { key }] = [currentCollection(), state];
    if (!key) return;
    const onclick = () => {
      cancelSearch();
      this.#open(false);
    };
    /** @param {string} view @param {import("../common/icons.js").IconName} symbol @param {string} label */
    const item = (view, symbol, label) => {
      const href = link({ view, collection: collection?.name });
      return (
        isOffered(view) &&
        h("a.item", { href, "aria-current": view === this.#view && "page", onclick }, icon(symbol), label)
      );
    };
    const picker = select(
      {},
      state.collections.map(({ name }) => name),
      collection?.name,
    );
    picker.onchange = () => {
      const isOfUse = isOffered(
        this.#view,
        state.collections.find(({ name }) => name === picker.value),
      );
      go({ view: isOfUse ? this.#view : "browse", collection: picker.value });
    };
    const skip = h("a.skip", { href: "#" }, "Skip to the content");
    skip.onclick = (event) => {
      event.preventDefault();
      this.#open(false);
      this.main.focus();
    };
    fill(
      this.#nav,
      skip,
      h("a.brand", { href: link({ view: "browse", collection: collection?.name }) }, brand()),
      collection && [
        h("label.picker", {}, h("span.caption", {}, "Collection"), picker),
        item("browse", "grid", "Browse"),
        item("explore", "map", "Explore"),
        item("tags", "tag", "Tags"),
        item("duplicates", "copies", "Duplicates"),
        item("upload", "upload", "Upload"),
        item("lenses", "lens", "Lenses"),
      ],
      may("admin") && h("p.caption", {}, "Admin"),
      item("collections", "stack", "Collections"),
      item("jobs", "clock", "Jobs"),
      item("keys", "key", "Keys"),
      h(
        ".foot",
        {},
        h("a.item", { href: "docs" }, icon("book"), "API docs"),
        button("Shortcuts", showShortcuts, { kind: "item", symbol: "keyboard" }),
        button("Light or dark", switchTheme, { kind: "item", symbol: "theme" }),
        button("Sign out", signOut, { kind: "item", symbol: "exit" }),
        h("p.who", { title: `${key.name}, with the role ${key.role}` }, `Signed in as ${key.name}`),
      ),
    );
  }
}
