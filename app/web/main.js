// Signing in, and showing the view that the address names.

import { here, link, redraw } from "./base/address.js";
import { fill, h, shortcut } from "./base/dom.js";
import { hasPictures, may, refreshSession, session, signIn } from "./base/session.js";
import { applyTheme } from "./base/theme.js";
import { droppedFiles, enqueue } from "./base/uploading.js";
import { closeDialogs, showShortcuts } from "./components/dialogs.js";
import { clearErrors, failure, loading, notice, reporting } from "./components/notices.js";
import { Shell } from "./components/shell.js";
import { browseView } from "./views/browse.js";
import { collectionsView, newCollectionButton } from "./views/collections.js";
import { duplicatesView } from "./views/duplicates.js";
import { jobsView } from "./views/jobs.js";
import { keysView } from "./views/keys.js";
import { lensesView } from "./views/lenses.js";
import { searchView } from "./views/search.js";
import { signInView } from "./views/signin.js";
import { uploadView } from "./views/upload.js";

// A view takes {collection, place, signal, searchBar} and gives its element. `signal` aborts when it is left.
const OF_A_COLLECTION = {
  browse: browseView,
  search: searchView,
  duplicates: duplicatesView,
  upload: uploadView,
  lenses: lensesView,
};
const OF_THE_SERVICE = { collections: collectionsView, jobs: jobsView, keys: keysView };

const app = document.getElementById("app");
const shell = new Shell();
let visit = new AbortController();
let collection = null;

async function route() {
  visit.abort();
  const { signal } = (visit = new AbortController());
  closeDialogs();
  clearErrors();
  const ticket = location.hash.match(/^#ticket=(.*)/)?.[1];
  if (ticket !== undefined) history.replaceState(null, "", location.pathname);
  let complaint = null;
  try {
    if (ticket) {
      session.key = null;
      await signIn("Ticket", ticket).catch(
        () => (complaint = "This link has expired or is incomplete. Sign in with a key."),
      );
    }
    await refreshSession();
  } catch (error) {
    if (signal.aborted) return;
    return leave(
      error.status === 401 ? signInView(complaint) : h("main.alone", {}, untitled("Error", failure(error, redraw))),
    );
  }
  if (!signal.aborted) await show(here(), signal);
}

/** Show `screen` in place of everything that needs a key. */
function leave(screen) {
  visit.abort();
  closeDialogs();
  session.key = collection = null;
  document.title = "likelens";
  fill(shell.main);
  fill(app, screen).querySelector("input")?.focus();
}

async function show(place, signal) {
  const named = (name) => session.collections.find((each) => each.name === name);
  collection = named(place.collection) ?? named(collection?.name) ?? named("default") ?? session.collections[0];
  if (!place.collection && collection) history.replaceState(null, "", link({ ...place, collection: collection.name }));
  if (!shell.element.isConnected) fill(app, shell.element);
  shell.show(place.view, collection);
  const waiting = setTimeout(() => signal.aborted || fill(shell.main, loading()), shell.main.firstChild ? 250 : 0);
  const home = h("a.button.plain", { href: link({ view: "browse", collection: collection?.name }) }, "Browse");
  const view = await open(place, signal, home).catch((error) => untitled("Error", failure(error, redraw, home)));
  clearTimeout(waiting);
  if (signal.aborted) return;
  fill(shell.main, view);
  document.title = `${view.querySelector("h1").textContent} · likelens`;
  scrollTo(0, Number(view.dataset.scroll ?? 0));
  shell.main.focus({ preventScroll: true });
}

const untitled = (title, content) => h(".page", {}, h("h1.unseen", {}, title), content);

async function open(place, signal, home) {
  const context = { collection, place, signal, searchBar: shell.searchBar };
  if (Object.hasOwn(OF_THE_SERVICE, place.view)) return OF_THE_SERVICE[place.view](context);
  if (!collection) {
    const text = may("admin")
      ? "Make a collection and upload pictures, or start the service with a folder: `likelens serve ~/Pictures`."
      : "There is no collection that this key may see. Ask an admin for access.";
    return untitled("Welcome", notice("stack", "No collections yet", text, may("admin") && newCollectionButton()));
  }
  if (!Object.hasOwn(OF_A_COLLECTION, place.view) || (place.collection ?? collection.name) !== collection.name) {
    const text = "It names a view or a collection that does not exist, or that this key may not see.";
    return untitled("Not found", notice("alert", "Nothing at this address", text, home));
  }
  return OF_A_COLLECTION[place.view](context);
}

/** A dropped or pasted picture is searched by, except in the upload view. */
const receive = reporting(async (transfer) => {
  if (!hasPictures(collection)) throw new Error("This collection holds vectors, so it takes no pictures.");
  if (here().view === "upload") enqueue(collection.name, await droppedFiles(transfer));
  else await shell.searchBar.searchByFile(transfer.files[0]);
});

function listenForFiles() {
  let leaving;
  addEventListener("dragover", (event) => {
    if (!collection || !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.dataset.drop = here().view === "upload" ? "Drop to upload" : "Drop to search by this picture";
    clearTimeout(leaving);
    leaving = setTimeout(() => delete document.body.dataset.drop, 400);
  });
  for (const type of ["drop", "paste"]) {
    addEventListener(type, (event) => {
      const transfer = event.dataTransfer ?? event.clipboardData;
      delete document.body.dataset.drop;
      if (!collection || !transfer.files.length) return;
      event.preventDefault();
      receive(transfer);
    });
  }
}

addEventListener("keydown", (event) => {
  const action = { "/": () => shell.searchBar.focus(), "?": showShortcuts }[shortcut(event)];
  if (!action || !collection || document.querySelector("dialog")) return;
  event.preventDefault();
  action();
});
addEventListener(
  "signedout",
  () => session.key && leave(signInView("You have been signed out. The key may have been revoked.")),
);
addEventListener("hashchange", route);
history.scrollRestoration = "manual";
applyTheme();
listenForFiles();
route();
