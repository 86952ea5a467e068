// What surrounds every view: the navigation and the search bar.

import { go, link } from "../base/address.js";
import { fill, h } from "../base/dom.js";
import { hasPictures, may, session, signOut } from "../base/session.js";
import { switchTheme } from "../base/theme.js";
import { button, iconButton, select } from "./controls.js";
import { showShortcuts } from "./dialogs.js";
import { icon } from "./icons.js";
import { reporting } from "./notices.js";
import { SearchBar } from "./searchbar.js";

export const brand = () => [h("img", { src: "web/icon.svg", alt: "", width: 30, height: 30 }), "likelens"];

export class Shell {
  searchBar = new SearchBar();
  main = h("main", { tabindex: -1 });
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

  #open(isOpen) {
    const wasOpen = this.element.classList.contains("menu-open");
    this.element.classList.toggle("menu-open", isOpen);
    this.#menu.ariaExpanded = isOpen;
    if (isOpen !== wasOpen) (isOpen ? this.#nav.querySelector(".item") : this.#menu).focus();
  }

  show(current, collection) {
    const item = (view, symbol, label) => {
      const isHere = view === current || (view === "browse" && current === "search");
      const href = link({ view, collection: collection?.name });
      return h(
        "a.item",
        { href, "aria-current": isHere && "page", onclick: () => this.#open(false) },
        icon(symbol),
        label,
      );
    };
    const onchange = (event) => go({ view: current === "search" ? "browse" : current, collection: event.target.value });
    const names = session.collections.map((each) => each.name);
    const pictures = collection && hasPictures(collection);
    fill(
      this.#nav,
      h(
        "a.skip",
        { href: "#", onclick: (event) => (event.preventDefault(), this.#open(false), this.main.focus()) },
        "Skip to the content",
      ),
      h("a.brand", { href: link({ view: "browse", collection: collection?.name }) }, brand()),
      collection &&
        [
          h("label.picker", {}, h("span.caption", {}, "Collection"), select({ onchange }, names, collection.name)),
          item("browse", "grid", "Browse"),
          pictures && item("duplicates", "copies", "Duplicates"),
          pictures && may("write") && item("upload", "upload", "Upload"),
          item("lenses", "lens", "Lenses"),
        ].filter(Boolean),
      may("admin") && [
        h("p.caption", {}, "Admin"),
        item("collections", "stack", "Collections"),
        item("jobs", "clock", "Jobs"),
        !session.key.collections && item("keys", "key", "Keys"),
      ],
      h(
        ".foot",
        {},
        h("a.item", { href: "docs" }, icon("book"), "API docs"),
        button("Shortcuts", showShortcuts, { kind: "item", symbol: "keyboard" }),
        button("Light or dark", switchTheme, { kind: "item", symbol: "theme" }),
        button("Sign out", reporting(signOut), { kind: "item", symbol: "exit" }),
        h(
          "p.who",
          { title: `${session.key.name}, with the role ${session.key.role}` },
          `Signed in as ${session.key.name}`,
        ),
      ),
    );
    this.#open(false);
    this.searchBar.reset(collection);
  }
}
